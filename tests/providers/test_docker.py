"""Docker, and with it what all remote providers share."""

import base64
import hashlib
import json
import subprocess
from urllib.parse import quote

import pytest

import image
from conformance import Conformance, kill_engine, make_project, names
from docker_rig import IMAGE, Docker, Registry
from driver import read_until, until
from example_project import FIX, teach, write_project
from manual import Shell, block, spans
from scripted_model import Reply, bash
from server import Server
from tmux import Terminal


@pytest.fixture(scope="module")
def rig(installation):
    with Docker(installation) as docker:
        yield docker


class TestConformance(Conformance):
    pass


@pytest.fixture
def reader(user, rig, model):
    """Somebody who follows the manual. The daemon cannot pull, so `node:22` is the tests' image."""
    rig.call("POST", f"/images/{IMAGE}/tag?repo=node&tag=22")
    write_project(user)
    teach(user, model)
    user.configure(sandbox={"provider": "native"})
    user.env["PATH"] += f":{user.installation.stage}/servers/usr/bin"
    with Shell(user) as shell:
        yield shell


def test_the_manuals_commands(user, rig, reader):
    with_image, _, doctor = block("docs/providers.md", "node:22").commands()
    [row] = [each for each in spans("README.md") if "--provider docker" in each.text]
    for command, name in (with_image, "node:22"), (row.filled({"...": "Fix the test"}), IMAGE):
        reader.type(command)
        assert user.json("status")["image"] == name and len(rig.machines()) == 1
        assert FIX in user.paddock("diff").stdout
        user.paddock("rm", "--force")
        until(lambda: not rig.machines(), "the container to go")
    user.configure(sandbox={"provider": "docker"})
    assert "docker, on Linux" in reader.type(doctor)


def test_the_manuals_import_of_a_saved_image(user, reader):
    """The two builds before it need the real registries, and tests/online runs them."""
    _, _, save, work = block("docs/images.md", "docker save").commands(
        {"--image go": "--image node"}
    )
    reader.type(save)
    reader.type(work)
    assert FIX in user.paddock("diff").stdout
    assert user.paddock("exec", "--", "sh", "-c", "echo $FROM_IMAGE").stdout == "yes\n"


def test_a_container_has_no_network_few_capabilities_and_its_limits(user, rig):
    user.configure(docker={"runtime": "other"}, limits={"processes": 100})
    user.new("--name", "ws", "--empty", "--memory", "64M", "--cpus", "0.5", "--dir", "app")
    host = rig.call("GET", f"/containers/{min(names(user))}/json")["HostConfig"]
    assert (host["NetworkMode"], host["Runtime"], host["CapDrop"]) == ("none", "other", ["ALL"])
    assert sorted(host["CapAdd"]) == ["CHOWN", "NET_ADMIN", "SETGID", "SETUID"]
    assert (host["Memory"], host["NanoCpus"], host["PidsLimit"]) == (64 << 20, 500_000_000, 116)
    assert not host["Privileged"] and not host["Binds"]
    script = """
        pwd; whoami; echo $FROM_IMAGE; ls /sys/class/net
        for folder in /etc /run/paddock; do ! touch $folder/x || echo wrote in $folder; done
        ! unshare -U true
    """
    assert user.inside("ws", script).split() == ["/workspace/app", "sandbox", "yes", "lo"]

    killed = user.paddock(
        "exec", "ws", "--", "bash", "-c", "x=$(head -c 200M /dev/zero | tr '\\0' x)", status=137
    )
    assert "memory" in killed.stderr
    status = user.json("status", "ws")
    assert status["image"] == IMAGE and status["limits"]["memory"] == {
        "value": 64 << 20,
        "enforced": True,
        "by": "Docker",
    }


def test_pulls_with_progress_and_the_users_login(user, installation):
    login = base64.b64encode(b"ann:made:up").decode()
    with Registry(image.root_tar(installation).read_bytes(), f"Basic {login}") as registry:
        run = [
            "run",
            "--empty",
            "--image",
            f"{registry.host}/private",
            "--",
            "sh",
            "-c",
            "echo $FROM_IMAGE; id -u",
        ]
        assert f"cannot pull {registry.host}/private" in user.paddock(*run, status=125).stderr
        helper = """#!/bin/sh\necho '{"Username": "ann", "Secret": "made:up"}'\n"""
        user.write(user.home / "bin/docker-credential-tests", helper, "755")
        user.env["PATH"] += f":{user.home}/bin"
        user.write(
            user.home / ".docker/config.json", json.dumps({"credHelpers": {registry.host: "tests"}})
        )
        missing = user.paddock(
            "new", "--empty", "--image", f"{registry.host}/private:other", status=1
        )
        assert "manifest_unknown" in missing.stderr

        user.write(
            user.home / ".docker/config.json",
            json.dumps({"auths": {registry.host: {"auth": login}}}),
        )
        done = user.paddock(*run)
        assert (
            done.stdout == "pulled\n1000\n" and f"Pulling {registry.host}/private: " in done.stderr
        )
        assert user.paddock(*run).stderr == ""
    assert user.json("ls") == []


def test_says_why_it_cannot_start(user, rig):
    assert "--mount needs the native provider" in user.refused(
        "new", "--empty", "--mount", "/usr:/data", status=2
    )
    assert "--own-login needs" in user.refused("new", "--empty", "--own-login", status=2)
    assert "set DOCKER_HOST" in user.refused(
        "new", "--empty", env={"DOCKER_HOST": "unix:///nowhere"}
    )
    assert "unix:// or tcp://" in user.refused("new", "--empty", env={"DOCKER_HOST": "ssh://box"})
    assert "cannot reach Docker" in user.refused(
        "new", "--empty", env={"DOCKER_HOST": "tcp://127.0.0.1:1"}
    )
    user.configure(docker={"runtime": "runsc"})
    assert "runsc" in user.refused("new", "--empty")
    user.configure(docker={"runtime": ""})
    rig.call("POST", "/images/create?fromSrc=-&repo=localhost/bare:1", bytes(10240))
    assert "must have /bin/sh" in user.refused("new", "--empty", "--image", "localhost/bare:1")
    assert not names(user) and user.json("ls") == []


def test_follows_dockers_context_and_never_looks_for_a_machine_elsewhere(user, rig):
    meta = user.home / ".docker/contexts/meta" / hashlib.sha256(b"desktop").hexdigest()
    user.write(
        meta / "meta.json",
        json.dumps({"Endpoints": {"docker": {"Host": user.env.pop("DOCKER_HOST")}}}),
    )
    user.write(user.home / ".docker/config.json", '\ufeff{"currentContext": "desktop"}\r\n')
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    user.sh(f"ln -s {rig.socket} ../elsewhere.sock")
    user.env["DOCKER_HOST"] = f"unix://{user.home}/elsewhere.sock"
    kill_engine(user)
    assert f"its machine is at unix://{rig.socket}" in user.refused(
        "exec", "ws", "--", "true", status=125
    )
    assert "cannot save the files of ws" in user.refused("gc")
    del user.env["DOCKER_HOST"]
    assert user.inside("ws", "cat unkept") == "unkept\n"


def test_an_abandoned_container_stops_by_itself_and_keeps_its_files(user, rig):
    user.configure(sandbox={"lease": 3})
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > unkept")
    command = user.start("paddock", "run", "--empty", "--", "sh", "-c", "echo running; sleep 600")
    read_until(command.stdout.fileno(), b"running")
    both = names(user)
    kill_engine(user)
    until(
        lambda: [rig.machines()[name] for name in both & set(rig.machines())] == ["resting"],
        "both to end",
    )
    assert user.inside("ws", "cat unkept") == "unkept\n"
    until(lambda: len(names(user)) == 1, "the other's record to go")


def test_finds_its_own_containers_by_label_when_their_records_are_lost(user, rig):
    foreign = rig.call(
        "POST",
        "/containers/create",
        {"Image": IMAGE, "Cmd": ["true"], "Labels": {"paddock.name": "foreign"}},
    )
    command = user.start("paddock", "run", "--empty", "--", "sh", "-c", "echo running; sleep 600")
    read_until(command.stdout.fileno(), b"running")
    (lost,) = names(user)
    kill_engine(user)
    user.sh("rm -r $PADDOCK_HOME/machines")
    user.throwaway("true", "--empty")
    until(lambda: lost not in rig.machines(), "the orphan to be removed")
    rig.destroy(foreign["Id"])


def test_a_turn_that_a_crash_cut_short_goes_on_from_its_files(user, model):
    make_project(user)
    model.script["Begin"] = [bash("echo half > half; sleep 600")]
    model.script["Go on"] = [bash("cat half"), Reply("All is there.")]
    user.new("--name", "ws")
    user.inside("ws", "echo mine > unkept")
    user.start("paddock", "agent", "-w", "ws", "Begin")
    until(lambda: user.inside("ws", "ls half || true"), "the agent to be at work")
    kill_engine(user)
    user.paddock("gc")
    assert not names(user)
    assert "All is there." in user.paddock("agent", "-w", "ws", "Go on").stdout
    assert user.draft("ws") == {"half": "added"}


def test_a_workload_can_neither_stop_the_guest_nor_lead_root_astray(user, rig, installation):
    path = quote("ENV PATH=/var/tmp:/usr/bin")
    rig.call(
        "POST",
        f"/images/create?fromSrc=-&repo=localhost/lax:1&changes={path}",
        image.root_tar(installation).read_bytes(),
    )
    user.new("--name", "ws", "--empty", "--image", "localhost/lax:1")
    user.inside("ws", """
        for name in sh uname head; do
            printf '#!/bin/dash\nid -u >> /tmp/ran-as\nexec /bin/%s "$@"' $name > /var/tmp/$name
            chmod 755 /var/tmp/$name
        done
        guest=$PPID; (until kill -STOP $guest; do :; done) 2>/dev/null &
    """)  # fmt: skip
    for _ in range(5):
        user.paddock("exec", "ws", "--timeout", "0.1", "--", "sleep", "60", status=124)
    user.paddock("pause", "ws")
    user.inside("ws", "true")
    kill_engine(user)
    assert user.inside("ws", "uname >/dev/null; sort -u /tmp/ran-as") == "1000\n"


def test_a_copy_of_the_state_folder_leaves_the_machines_alone(user, rig):
    user.new("--name", "ws", "--empty")
    user.inside("ws", "echo unkept > /tmp/unkept")
    user.sh("cp -a $PADDOCK_HOME ../copy")
    copy = {"PADDOCK_HOME": str(user.home / "copy")}
    user.paddock("gc", env=copy)
    assert user.inside("ws", "ls /tmp", env=copy) == ""
    user.paddock("engine", "stop", env=copy)
    assert user.inside("ws", "cat /tmp/unkept") == "unkept\n"


def test_files_that_cannot_be_saved_keep_their_machine(user, rig):
    user.new("--name", "ws", "--empty", "--disk", "16M")
    user.inside("ws", "echo unkept > unkept; truncate -s 100M sparse")
    user.paddock("engine", "stop")
    assert [rig.machines()[name] for name in names(user)] == ["resting"]
    assert user.inside("ws", "cat unkept; rm sparse; chmod 0 ~") == "unkept\n"
    assert "could not be saved" in user.notes("ws", "notice")[0]["text"]


def test_a_team_gets_the_operators_provider_and_nothing_else_of_it(user):
    with Server(user) as server:
        ann = server.person("ann")
        assert ann.get("/v1/providers") == [{"name": "docker", "default": True}]
        ann.new("ws")
        assert ann.get("/v1/workspaces/ws")["isolation"] == "in_place"
        for choice in (
            {"provider": "native"},
            {"provider": "exec:/bin/sh"},
            {"image": "localhost/other"},
        ):
            answer = ann.post("/v1/workspaces", {"empty": True} | choice, status=403)
            assert "only the server's operator" in json.dumps(answer)
        user.configure(sandbox={"team_providers": "native"})
        assert [each["name"] for each in ann.get("/v1/providers")] == ["native", "docker"]


@pytest.mark.only_full
def test_doctor_and_the_disk_limit(user):
    findings = {each["name"]: each for each in user.json("doctor")["checks"]}
    assert findings["sandbox"]["detail"].startswith("docker, on Linux")
    assert findings["network"]["status"] == findings["agent"]["status"] == "ok"
    script = "head -c 20M /dev/zero > big; sleep 600"
    done = user.paddock("run", "--empty", "--disk", "16M", "--", "sh", "-c", script, status=137)
    assert "disk" in done.stderr


@pytest.mark.only_full
@pytest.mark.parametrize("harness", ["codex", "opencode"])
def test_other_agents_are_copied_in(user, model, harness):
    user.env.update(OPENAI_API_KEY=user.env["ANTHROPIC_API_KEY"], OPENAI_BASE_URL=f"{model.url}/v1")
    model.script["Write"] = [bash("echo done > result"), Reply("Written.")]
    assert (
        "Written."
        in user.paddock("agent", "--empty", "--name", "ws", "--harness", harness, "Write").stdout
    )
    assert user.draft("ws") == {"result": "added"}
    lacking = user.paddock(
        "agent",
        "--empty",
        "--harness",
        harness,
        "Write",
        env={"PATH": f"{user.installation.bin}:/usr/bin:/bin"},
        status=1,
        stderr=subprocess.STDOUT,
    )
    assert f"the image has no `{harness}`" in lacking.stdout


@pytest.mark.only_full
def test_an_agents_own_interface_with_its_hook_and_its_tools(user, model):
    make_project(user)
    verify = Reply("", "mcp__paddock__verify", {})
    model.script["Prove it"] = [bash("touch made"), bash("sh -c env"), verify, Reply("It holds.")]
    with Terminal(user) as terminal:
        terminal.open("attach", "--name", "ws", "--check", "test -e made")
        terminal.expect("Claude Code v")
        terminal.say("Prove it")
        terminal.expect("It holds.")
        terminal.leave()
    assert len(user.notes("ws", "policy.blocked")) == 1
    assert user.draft("ws") == {"made": "added"}
    assert user.json("status", "ws")["check"]["result"] == "passed"
