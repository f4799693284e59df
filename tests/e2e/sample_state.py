"""Writes a sample of a state folder with the installed programs, and opens one again.

A sample is an archive of `state/`, of the folder and the git host that its projects came from, and
of `report.json`, which has its people's tokens and what the programs then said of it. The names,
ports and keys here are in every sample that there is, so they can be added to and not changed.
"""

import contextlib
import json
import tarfile
from pathlib import Path

from git_server import TOKEN, GitHost
from images import tar
from manual import usual_ports
from scripted_model import Reply, ScriptedModel, bash, write
from server import Client, Server

# A workspace names its folder and its remote, and a stored key its address.
PROJECT = "/mnt/project"
GIT_PORT, MODEL_PORT = 7001, 7002
OPERATORS_KEY, DEVS_KEY, TEAMS_KEY = (f"sk-made-up-{name}" for name in ("local", "dev", "team"))
ANOTHER_BOOT = "00000000-0000-4000-8000-000000000000"

W = "/v1/workspaces"
ABOUT_A_TEAM = [
    *(W, "/v1/users", "/v1/tokens", "/v1/keys", "/v1/hosts", "/v1/projects", "/v1/images"),
    *("/v1/terms", "/v1/credits", "/v1/credits/ledger", "/v1/audit"),
    "/v1/usage?since=2000-01-01&until=2999-01-01",
]
ABOUT_A_WORKSPACE = ["", "/diff", "/events.jsonl", "/conversations", "/environment"]
# What depends on the machine or the moment, and prose that is composed anew for each answer.
NOT_STORED = {"enforced", "by", "disk_bytes", "last_used_at", "presets", "description", "markdown"}

TAR = ["tar", "--xattrs", "--xattrs-include=user.*"]


@contextlib.contextmanager
def surroundings(user):
    """Yields the model and the git host. Their ports are fixed, so one test has them at a time."""
    user.env["GIT_TEMPLATE_DIR"] = ""
    with (
        usual_ports(user),
        ScriptedModel(OPERATORS_KEY, MODEL_PORT) as model,
        GitHost(user, "home/host", port=GIT_PORT) as host,
    ):
        user.env["ANTHROPIC_BASE_URL"] = model.url
        yield model, host


def project_in_place(user):
    return user.in_namespace(f"mount --bind {user.home} {Path(PROJECT).parent}")


def changing(script, *paths):
    return [bash(script), Reply("", "keep", {"paths": paths})]


def fill_as_operator(user, model):
    user.sh("""
        git init -q
        mkdir docs
        seq 1 20 > numbers.txt
        echo guide > docs/guide.md
        echo old | tee obsolete.txt > scratch.txt
        echo out/ > .gitignore
        git add . && git commit -qm first
        echo uncommitted > notes.txt
    """)
    user.paddock("key", "set", "anthropic", input=OPERATORS_KEY.encode())
    user.paddock("image", "import", "bare", "-", input=tar({"bin/a": "", "etc/version": "1\n"}))

    user.new("--name", "work", "--repo", PROJECT, "--budget", "5", "--env", "COLOUR=green")
    user.paddock("allow", "work", "docs.example.com")
    setup = ["--setup", "mkdir -p out; echo built > out/tool", "--input", ".gitignore"]
    user.approve("work", *setup, "--check", "test -e out/tool; test ! -e obsolete.txt")
    tidy = changing("rm obsolete.txt; echo 21 >> numbers.txt", "obsolete.txt", "numbers.txt")
    tool = changing(r"printf '\0\377' > tool; chmod +x tool; ln -s tool link", "tool", "link")
    model.script |= {"Tidy up.": [*tidy, Reply("Tidied.")], "Add a tool.": tool}
    for prompt in "Tidy up.", "Add a tool.":
        user.paddock("agent", "-w", "work", prompt)
    # A top layer holds the first as a whiteout, and the second as an opaque folder.
    unkept = (
        "rm scratch.txt; rm -r docs; mkdir docs; echo unkept | tee docs/new ~/home /var/tmp/var"
    )
    user.inside("work", unkept)
    user.paddock("fork", "work", "--name", "twin")

    user.new("--name", "failing", "--repo", PROJECT)
    user.inside("failing", "echo draft > failing.txt", "--keep")
    user.verify("failing", "failed")

    user.configure(sandbox={"files": "copy"})
    user.new("--name", "copied", "--empty")
    user.inside("copied", "echo draft > copied.txt", "--keep")
    user.inside("copied", "echo unkept > unkept.txt")
    user.configure(sandbox={"files": "layers"})
    user.paddock("new", "--name", "broken", "--empty", "--setup", "false", status=1)
    user.paddock("config", "set", "memory", "1G")


def fill_as_team(server, model, remote):
    """Returns its people's tokens."""
    roles = {"lead": "owner", "dev": "member", "guest": "viewer", "revoked": "member"}
    people = {name: server.person(name, role, "research") for name, role in roles.items()}
    lead, dev = people["lead"], people["dev"]
    people["revoked"].call("DELETE", "/v1/tokens/current")
    server.operator.call("PUT", "/v1/credits", {"team": "research", "balance": 50})
    lead.post("/v1/hosts", {"host": "api.example.com"})
    lead.post("/v1/keys", {"kind": "anthropic", "secret": TEAMS_KEY, "shared": True})
    dev.post("/v1/keys", {"kind": "anthropic", "secret": DEVS_KEY})
    dev.post("/v1/keys", {"kind": "git", "secret": TOKEN, "url": remote.url})
    dev.post("/v1/projects", {"name": "app", "remote": remote.url})

    dev.new("feature", repo=remote.url, branch="feature")
    model.key = DEVS_KEY
    model.script["Begin the feature."] = [write("/workspace/pushed.txt", "pushed\n")]
    dev.stream("POST", f"{W}/feature/prompt", {"prompt": "Begin the feature."})
    dev.post(f"{W}/feature/push")
    dev.inside("feature", "echo pending > pending.txt", keep=True)

    dev.new("stopped", repo=remote.url, branch="stopped")
    dev.inside("stopped", "echo draft > stopped.txt", keep=True)
    dev.post(f"{W}/stopped/stop")

    dev.new("timed")
    dev.call("PUT", f"{W}/timed/term", {"seconds": 3600, "labels": {"job": "nightly"}})
    dev.post(f"{W}/timed/term/pause")
    return {name: person.token for name, person in people.items()}


def stored_part(value):
    if isinstance(value, dict):
        return {name: stored_part(each) for name, each in value.items() if name not in NOT_STORED}
    return [stored_part(each) for each in value] if isinstance(value, list) else value


def ask(client, path):
    answer = client.send("GET", path)
    assert answer.status == 200, (path, answer)
    if "/diff" in path:
        return answer.body.decode()
    lines = [json.loads(line) for line in answer.body.splitlines()]
    return stored_part(lines if path.endswith(".jsonl") else lines[0])


def questions(client):
    yield from ABOUT_A_TEAM
    for workspace in client.get(W):
        path = f"{W}/{workspace['workspace_name']}"
        status = client.get(path)
        yield from (path + part for part in ABOUT_A_WORKSPACE)
        yield from (f"{path}/diff?turn={turn['turn_number']}" for turn in status["turns"])
        yield from [f"{path}/receipt"] if status["check"] else []


def make_report(user, tokens):
    """By a new engine, as the one that reads the sample will be."""
    user.paddock("engine", "stop")
    with Server(user) as server:
        tokens |= {"local": server.operator.token}
        clients = {name: Client(server, tokens[name]) for name in ("local", "lead")}
        answers = {
            name: {path: ask(client, path) for path in questions(client)}
            for name, client in clients.items()
        }
        answers["dev"] = {"/v1/keys": ask(Client(server, tokens["dev"]), "/v1/keys")}
    user.paddock("engine", "stop")
    return {"tokens": tokens, "answers": answers, "config": user.json("config", "get")}


def this_boot():
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def reseal(user, old, new):
    user.sh(f"find {user.state}/repos -name seal -lname {old} -exec ln -sfn {new} {{}} ';'")


def assert_anonymous(archive, user):
    marks = [str(user.installation.stage), this_boot()]
    with tarfile.open(archive) as sample:
        for member in sample:
            content = sample.extractfile(member).read() if member.isfile() else b""
            content += repr([member.name, member.linkname, member.pax_headers]).encode()
            assert not [mark for mark in marks if mark.encode() in content], member.name


def make(user):
    """Returns the archive."""
    # Only these, so that a check's record does not list what this machine has installed.
    tools = "bash sh git cat chmod dirname env ln mkdir nsenter rm seq sleep tee unshare mount find"
    user.sh(f"mkdir ~/bin; for tool in {tools}; do ln -s $(type -P $tool) ~/bin; done")
    user.configure(agent={"harness": "builtin"}, network={"internal": f"intranet1.test:{GIT_PORT}"})
    usual_path = user.env["PATH"]
    with surroundings(user) as (model, host):
        remote = host.repository("app", "seq 1 20 > numbers.txt")
        user.env["PATH"] = f"{user.installation.bin}:{user.home}/bin"
        with project_in_place(user):
            fill_as_operator(user, model)
            with Server(user) as server:
                tokens = fill_as_team(server, model, remote)
            report = make_report(user, tokens)
    user.env["PATH"] = usual_path
    user.write(user.home / "report.json", json.dumps(report, indent=1))
    reseal(user, this_boot(), ANOTHER_BOOT)
    archive = user.folder / "sample.tar.xz"
    # An overlay's work folder can be read only by root, or by the root of its owner's namespace.
    pack = ["unshare", "--map-root-user", *TAR, "--numeric-owner", "--sort=name", "-cJf", archive]
    # A sandbox's /tmp has mount points for this machine's PATH, and is emptied at each start.
    pack += ["--anchored", "--no-wildcards-match-slash", "--exclude=state/sandboxes/*/tmp/*"]
    user.run(*pack, "report.json", "state", "project", "host/app.git", cwd=user.home)
    assert_anonymous(archive, user)
    return archive


def unpack(user, archive, has_rebooted):
    """Returns the report."""
    user.run(*TAR, "--warning=no-timestamp", "-xpJ", cwd=user.home, input=archive.read_bytes())
    if not has_rebooted:
        reseal(user, ANOTHER_BOOT, this_boot())
    return json.loads((user.home / "report.json").read_text())
