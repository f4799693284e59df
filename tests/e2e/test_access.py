"""What is the operator's alone: the machine's files, credentials and network. And the audit log."""

import hashlib
import sqlite3
from contextlib import closing

import pytest

from driver import until
from git_server import TOKEN, GitHost
from images import bring, tar
from scripted_model import Reply
from server import Server
from sites import Web
from test_git_contents import LFS, link

pytest_plugins = ["git_fixtures"]
pytestmark = pytest.mark.only(files="layers", streams="pass")
CREATE, W = "/v1/workspaces/create", "/v1/workspaces/ws"
INTRANET = {"internal": "intranet1.test"}


def run(client, script, **options):
    done = client.post("/v1/run", {"empty": True, "argv": ["sh", "-ec", script], **options})
    assert done["exit_status"] == 0, done
    return done["stdout"]


def test_a_team_names_nothing_of_the_hosts(user, repo, remote, server):
    user.configure(network={"internal": "*.corp.test", "allow": "wiki.corp.test"})
    owner = server.person("owner", "owner")
    origins = [
        *(str(repo), "/no/such/folder", str(remote.path), f"file://{remote.path}"),
        *(f"FILE://{repo}", "git@intranet1.test:app.git", "ssh://intranet1.test/app", "ext::id"),
    ]
    said = {owner.post(CREATE, {"repo": each}, status=403)["detail"] for each in origins}
    said |= {owner.try_origin(403, repo=each)["detail"] for each in origins}
    assert len(said) == 1, "an answer must not show which paths exist"
    for relative in ".", "~":
        owner.try_origin(422, repo=relative)
    for options in [
        {"mount": [f"{repo}:/data"]},
        {"service": ["db:1=1"]},
        {"include": ["/etc/hostname"]},
        {"own_login": True},
        {"allow": ["db.corp.test"]},
        {"allow": ["*.test"]},
        {"memory": "3G"},
        {"cpus": 3},
    ]:
        assert "operator" in owner.post(CREATE, {"empty": True, **options}, status=403)["detail"]
    owner.post("/v1/images", {"name": "mine", "mount": [f"{repo}:/data"]}, status=403)
    assert owner.try_origin(argv=["ls"])["stdout"] == ""  # With no origin, it is empty.

    owner.new("ws", allow=["wiki.corp.test"], memory="1G")
    owner.post(f"{W}/allow", {"host": "db.corp.test"}, status=403)
    owner.call("PUT", f"{W}/environment", {"check": ["true"], "host": ["db.corp.test"]})
    owner.post(f"{W}/environment/approve", status=403)
    user.write(user.state / "policy.json", '{"deny_network": true}')
    user.configure(agent={"policy": "policy.json"})
    owner.post(CREATE, {"empty": True, "policy": {}}, status=403)


def test_a_host_that_a_team_allowed_stays_public(user, site, server):
    member = server.person("dev")
    member.new("ws", allow=[site.intranet])
    user.configure(network={"internal": site.intranet})
    member.post(f"{W}/fork", {"name": "later"})
    member.inside("later", f"! curl -s http://{site.intranet}/")
    assert not site.connections
    user.paddock("allow", "later", site.intranet)
    assert member.inside("later", f"curl -s http://{site.intranet}/") == "hello\n"


def test_a_teams_git_has_only_its_own_token_and_name(user, host, remote, server):
    user.write(user.home / ".netrc", f"default login me password {TOKEN}\n")
    user.sh(f"git config --global credential.helper '!echo username=me; echo password={TOKEN} #'")
    dev, other = server.person("dev"), server.person("ann@example.test")
    for url in remote.url, remote.url.replace("intranet1.test", "127.0.1.1"):
        refusal = dev.try_origin(403, repo=url, git_token=TOKEN)
        assert "private address" in refusal["detail"]
    dev.post(CREATE, {"name": "behind", "repo": remote.url, "git_token": TOKEN})
    assert "private address" in until(lambda: dev.get("/v1/workspaces/behind")["error_message"])
    assert not host.requests

    user.configure(network=INTRANET)
    assert "paddock key set" in dev.try_origin(403, repo=remote.url)["detail"]
    assert host.requests and not host.passwords()
    for options, status in [
        ({"repo": f"{host.origin}/none.git"}, 404),
        ({"repo": "http://unknown.test/app.git"}, 404),
        ({"repo": "http://intranet1.test:1/app.git"}, 404),
        ({"base": "none"}, 404),
        ({"base": "abcdef123"}, 404),
        ({"branch": "a..b"}, 400),
        ({"image": "none"}, 404),
    ]:
        dev.try_origin(status, **{"repo": remote.url, "git_token": TOKEN, **options})

    dev.new("ws", repo=remote.url, git_token=TOKEN)
    dev.inside("ws", "touch a", keep=True)
    host.requests.clear()
    other.post(f"{W}/push", status=403)
    other.post(f"{W}/sync", status=403)
    other.post(f"{W}/fork", {"name": "copy"})
    other.post("/v1/workspaces/copy/push", status=403)
    user.refused("push", "ws")
    assert not host.passwords()
    dev.post(f"{W}/push")
    other.post("/v1/workspaces/copy/push", {"git_token": TOKEN})
    who = ["log", "-1", "--format=%an <%ae> %cn"]
    assert remote.git(*who, "paddock/ws") == "dev <dev@paddock.invalid> dev"
    assert remote.git(*who, "paddock/copy").startswith("ann@example.test <ann@example.test>")


def test_a_remote_leads_a_teams_git_nowhere_private(user, site, host, remote, elsewhere, server):
    host.token = elsewhere.token = None
    user.configure(network={"internal": host.authority})
    private = elsewhere.repository("private")
    secret = private.commit("touch secret")
    library = host.repository("library").commit("touch open")
    remote.commit(
        link("library", "../library.git", library)
        + link("private", private.url, secret)
        + link("ssh", "git@intranet1.test:private.git", secret)
    )
    user.inside(user.new("--repo", remote.url), "test -e private/secret")
    elsewhere.requests.clear()

    dev = server.person("dev")
    reasons = dev.left_out(dev.new("ws", repo=remote.url))
    assert "private address" in reasons["private"] and "operator" in reasons["ssh"]
    dev.inside("ws", f"test -e library/open; ! git cat-file -e {secret}")
    host.redirect = elsewhere.origin
    dev.try_origin(403, repo=f"{host.origin}/private.git")
    assert not elsewhere.requests


def test_lfs_for_a_team(user, authority, site):
    user.configure(network=INTRANET)
    user.env["GIT_SSL_CAINFO"] = str(authority.certificate)
    weights, more = b"weights\n", b"more\n"
    oid = hashlib.sha256(weights).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\\noid sha256:{oid}\\nsize 8\\n"
    with GitHost(user, "host", tls=authority.context) as host, Server(user) as server:
        remote = host.repository("app")
        remote.commit(f"printf '{pointer}' > a.bin; {LFS}")
        dev, origin = server.person("dev"), host.origin

        def lacks(name):
            return list(dev.left_out(dev.new(name, repo=remote.url, git_token=TOKEN)).values())

        host.objects[oid] = b"another\n"
        assert "other content" in lacks("wrong")[0]
        host.objects[oid] = weights
        host.origin = f"http://127.0.0.1:{site.serve(Web, '127.0.0.1')}"
        assert "private address" in lacks("astray")[0]
        astray, host.origin = host.origin, origin
        assert not lacks("ws")
        assert dev.inside("ws", "cat a.bin; echo more > b.bin", keep=True) == "weights\n"
        host.origin = astray
        dev.post(f"{W}/push", status=403)
        assert not site.connections
        host.origin = origin
        dev.post(f"{W}/push")
        assert host.objects[hashlib.sha256(more).hexdigest()] == more


@pytest.mark.parametrize("is_trusted", [True, False])
def test_gh_runs_for_a_team_only_at_the_servers_own_forge(user, host, remote, is_trusted):
    said = user.home / "said"
    script = f'#!/bin/sh\necho "$GH_TOKEN $HOME" > {said}; echo https://a.test/pull/7'
    user.write(user.home / "tools/gh", script, "755")
    user.env |= {"PATH": f"{user.home}/tools:{user.env['PATH']}", "GH_TOKEN": "the-operators"}
    user.env["GH_HOST"] = host.authority if is_trusted else None
    user.configure(network=INTRANET)
    with Server(user) as server:
        dev = server.person("dev")
        dev.new("ws", repo=remote.url, git_token=TOKEN)
        dev.inside("ws", "touch a", keep=True)
        request = dev.post(f"{W}/push", {"pr": True})["push"]["pull_request"]
    assert request["opened"] == said.exists() == is_trusted
    if is_trusted:
        token, home = said.read_text().split()
        assert token == TOKEN and home != str(user.home)
    else:
        assert "/compare/" in request["url"]


def test_a_workspace_that_has_the_hosts_things_is_only_read_by_the_team(user, repo, remote, server):
    owner = server.person("owner", "owner")
    kinds = {
        "folder": [],
        "mount": ["--empty", "--mount", f"{repo}/docs:/data"],
        "service": ["--empty", "--service", "db:5432=1"],
        "login": ["--empty", "--own-login", "--harness", "claude-code"],
        "bare": ["--repo", remote.path],
    }
    for name, options in kinds.items():
        user.new("--name", name, *options)
        path = f"/v1/workspaces/{name}"
        for action, body in [
            *((each, {}) for each in ("fork", "sync", "push", "resume", "stop", "keep", "verify")),
            ("exec", {"argv": ["true"]}),
            ("prompt", {"prompt": "hello"}),
            ("environment/approve", {}),
        ]:
            assert "can read" in owner.post(f"{path}/{action}", body, status=403)["detail"]
        owner.call("DELETE", path, status=403)
        assert str(user.folder) not in str(owner.get(path))
    assert str(user.folder) not in str(owner.get("/v1/workspaces"))
    assert server.operator.get("/v1/workspaces/folder")["folder"] == str(repo)


def test_a_member_approves_nothing_for_the_operators_project(user, host, remote, server):
    user.new("--repo", remote.url, "--name", "ws")
    user.new("--repo", remote.url, "--name", "own")
    dev = server.person("dev")
    dev.call("PUT", f"{W}/environment", {"check": ["true"]})
    described = dev.post(f"{W}/environment/approve")
    assert described["approved"]["approved_by_user"] == "dev"
    assert ", by dev:" in described["description"]
    assert user.json("status", "own")["environment"]["approved"] is None


def test_registry_tokens_serve_only_the_operator(user, site):
    registry = f"https://{site.intranet}/"
    user.write(user.home / ".npmrc", f"registry={registry}\n{registry[6:]}:_authToken=mine\n")
    user.write(user.home / "node/bin/node", "#!/bin/sh\n", "755")
    machines = f"registry={registry}\n{registry[6:]}:_authToken=machines\n"
    user.write(user.home / "node/etc/npmrc", machines)
    user.env["PATH"] = f"{user.home}/node/bin:{user.env['PATH']}"
    fetch = "curl -s ${COREPACK_NPM_REGISTRY}/left-pad >/dev/null"
    with Server(user) as server:
        dev = server.person("dev")
        dev.new("ws")
        dev.inside("ws", fetch)
        user.paddock("fork", "ws", "--name", "adopted")
        user.inside("adopted", fetch)
        assert [login for *_, login in site.requests] == [None, None]
        user.inside(user.new("--empty", "--name", "own"), fetch)
        assert site.requests[-1][-1] == "Bearer mine"
        user.paddock("fork", "own", "--name", "copy")
        for name in "own", "copy":
            dev.post(f"/v1/workspaces/{name}/exec", {"argv": ["true"]}, status=403)


@pytest.mark.only_full
def test_personal_agent_files_and_the_team_never_meet(user, model, server):
    user.write(user.home / ".claude/CLAUDE.md", "my private notes")
    model.script["hello"] = [Reply("Hi.")]
    dev = server.person("dev")
    for name in "shared", "own":
        user.new("--empty", "--name", name)
    dev.inside("shared", "true")
    for name, is_sent in ("shared", False), ("own", True):
        user.paddock("agent", "-w", name, "--harness", "claude-code", "hello")
        assert any("my private notes" in str(each.body) for each in model.requests) == is_sent
    dev.post("/v1/workspaces/own/exec", {"argv": ["true"]}, status=403)


def test_a_team_sees_the_tools_on_path_and_no_more_of_the_home(user):
    for path in "bin/one", ".local/bin/two":
        user.write(user.home / path, "#!/bin/sh\necho works", "755")
    for path in ".local/share/keyrings/login", "share/diary", "lib/notes":
        user.write(user.home / path, "private")
    user.env["PATH"] += f":{user.home}/bin:{user.home}/.local/bin"
    with Server(user) as server:
        seen = run(server.person("dev"), f"one; two; find {user.home} -type f | sort; env")
    assert seen.startswith(f"works\nworks\n{user.home}/.local/bin/two\n{user.home}/bin/one\n")
    assert not [word for word in ("keyrings", "diary", "notes", "REAL_HOME") if word in seen]


def test_teams_start_from_the_standard_image(user, base, server):
    ours, theirs = server.person("ours", "owner"), server.person("theirs", "owner", "other")
    run(theirs, "test ! -e /opt/app")
    bring(user, tar(base), "standard")
    bring(user, tar(base), "private")
    theirs.new("their-workspace")
    script = "cat /opt/app/version; ls /run/paddock/bin"
    assert theirs.inside("their-workspace", script).split()[:2] == ["one", "claude"]
    run(ours, "test -e /opt/app")
    run(server.operator, "test ! -e /opt/app")
    theirs.post(CREATE, {"empty": True, "image": "host"}, status=403)
    theirs.post(CREATE, {"empty": True, "image": "private"}, status=404)

    listed = [(each["name"], each["workspaces"]) for each in theirs.get("/v1/images")]
    assert listed == [("standard", ["their-workspace"])]
    assert "their-" not in str(ours.get("/v1/images"))
    theirs.call("DELETE", "/v1/images/standard", status=404)
    for name in "standard", "private":
        ours.call("DELETE", f"/v1/images/{name}", status=403)
        ours.post("/v1/images", {"name": name, "from": "standard"}, status=403)
    assert "their-workspace" in user.refused("image", "rm", "standard")
    theirs.post("/v1/images", {"name": "no", "from": "standard", "setup": ["exit 1"]}, status=409)


def test_a_teams_image_cannot_name_a_private_mirror(user, site, base, server):
    def npm(host):
        return f"#!/bin/sh\necho http://{host}/\n"

    bring(user, tar(base | {"usr/bin/npm": npm(site.name)}), "standard")
    user.configure(network={"internal": site.intranet})
    owner = server.person("owner", "owner", "team")
    setup = f"echo '{npm(site.intranet)}' > /usr/bin/npm"
    made = owner.post("/v1/images", {"name": "own", "from": "standard", "setup": [setup]})
    assert made["mirrors"] == [f"http://{site.intranet}"]
    run(owner, f"! wget -qO- http://{site.intranet}/", image="own")
    assert not site.connections
    assert run(owner, f"wget -qO- http://{site.name}/") == "hello\n"
    assert owner.get("/v1/audit?action=image")["entries"][0]["details"]["image"] == "own"


def test_the_audit_log(user, repo, host, remote, server):
    user.configure(network=INTRANET)
    admin, dev = server.person("admin", "admin", "team"), server.person("dev", team="team")
    dev.post("/v1/keys", {"kind": "git", "url": remote.url, "secret": TOKEN})
    workspace = dev.new("ws", repo=remote.url, check=["true"], allow=["a.test"])
    admin.post(f"{W}/allow", {"host": "b.test"})
    dev.call("PUT", f"{W}/environment", {"check": ["make test"]})
    admin.post(f"{W}/environment/approve")
    dev.inside("ws", "touch a", keep=True)
    commit = dev.post(f"{W}/push", {"unchecked": True})["push"]["commit"]

    entries, page = [], {"next_cursor": 1 << 40}
    while page["next_cursor"]:
        page = admin.get(f"/v1/audit?limit=3&cursor={page['next_cursor']}")
        entries += page["entries"]
    assert entries == admin.get("/v1/audit")["entries"] and TOKEN not in str(entries)
    assert [(each["user"], each["action"]) for each in reversed(entries)][4:] == [
        *(("dev", "key.set"), ("dev", "network.allowed"), ("dev", "environment.approved")),
        *(("admin", "network.allowed"), ("admin", "environment.approved"), ("dev", "draft.pushed")),
    ]
    assert {each["details"]["workspace_id"] for each in entries[:5]} == {workspace}
    assert entries[0]["details"]["commit"] == commit
    assert entries[1]["details"]["checks"] == ["make test"]
    for query in "limit=0", "limit=1001", "cursor=x":
        assert admin.send("GET", f"/v1/audit?{query}").status in (400, 422)

    user.inside(user.new("--name", "local"), "touch b", "--keep")
    user.paddock("apply", "local")
    shown = user.paddock("audit", "--limit", "1")
    assert "draft.applied  workspace=local" in shown.stdout and "--cursor" in shown.stderr
    assert "draft.pushed" not in user.paddock("audit").stdout
    assert commit[:12] in user.paddock("audit", "--team", "team", "--action", "draft").stdout
    with closing(sqlite3.connect(user.state / "paddock.db")) as database:
        for statement in "DELETE FROM audit", "UPDATE audit SET action = ''":
            with pytest.raises(sqlite3.IntegrityError, match="only added to"):
                database.execute(statement)
