"""The command line against a server: a second user, with a home of their own and no engine."""

import hashlib
import json
import os
import signal
import socket
import subprocess

import pytest

from driver import KEY, PATIENCE, fingerprint, read_until, until
from previews import APP, SOURCE, Tab, enter
from remote_peers import Tap
from scripted_model import Reply, bash, write
from server import Client, Server
from test_attach import READY
from test_engine import run_library_program
from tmux import Terminal

pytest_plugins = ["remote_fixtures"]
pytestmark = pytest.mark.only(files="layers", streams="pass")


def test_the_main_job_works_on_an_uploaded_checkout_and_applies_to_it(model, server, dev):
    dev.sh("git tag -am release v1; echo mine >> numbers.txt; echo new > new.txt")
    dev.sh("echo SECRET=1 > .env; echo noise > a.log")
    before = fingerprint(dev.cwd)
    model.script["Fix it"] = [write("src/main.py", "fixed\n")]
    check = ["--check", "grep -q fixed src/main.py"]
    done = dev.paddock("agent", "--name", "ws", "--harness", "builtin", *check, "Fix it")
    assert "Done." in done.stdout and "paddock apply ws" in done.stdout
    assert fingerprint(dev.cwd) == before

    look = "git log --format=%H; git describe; git branch --show-current; git status --short"
    expected = dev.sh(look).replace("?? .env\n", "").replace("?? new", " M src/main.py\n?? new")
    assert dev.inside("ws", f"{look}; test ! -e .env -a ! -e a.log") == expected
    assert dev.notes("ws", "capture")[0]["left_out"][0]["path"] == ".env"
    status = dev.json("status", cwd=dev.cwd / "src")
    assert status["uploaded"] and status["folder"] == str(dev.cwd)
    assert "+fixed" in dev.paddock("diff").stdout

    dev.write("later.txt", "later\n")
    applied = dev.json("apply")
    assert [file["path"] for file in applied["files"]] == ["src/main.py"]
    assert applied["moved_on"] == ["later.txt"]
    assert applied["workspace"]["draft_state"] == "applied"
    assert (dev.cwd / "src/main.py").read_text() == "fixed\n"
    assert "paddock apply ws" in dev.refused("push", "ws")
    dev.paddock("rm")
    served = {(line.get("route"), line["status"], line.get("user")) for line in server.log()}
    assert ("/v1/tasks", 101, "dev") in served


def test_apply_has_the_gate_and_the_conflicts_that_it_has_locally(server, dev):
    dev.new("--name", "ws", "--check", "false")
    dev.inside("ws", "sed -i s/^1$/one/ numbers.txt; rm docs/guide.md", "--keep")
    assert "paddock apply ws" in dev.refused("rm", "ws")
    dev.sh("sed -i s/^1$/uno/ numbers.txt")
    before = fingerprint(dev.cwd)
    assert "--unchecked" in dev.refused("apply")
    assert "conflicts with your folder in: numbers.txt" in dev.refused("apply", "--unchecked")
    assert "--into" in dev.refused("apply", "ws", "--unchecked", cwd=dev.home)
    assert "home folder" in dev.refused("apply", "ws", "--unchecked", "--into", "..")
    assert fingerprint(dev.cwd) == before
    assert dev.json("status")["draft_state"] == "pending"

    dev.sh("git checkout -q .; echo 21 >> numbers.txt; git clone -q . ../other")
    assert "Applied 2 files" in dev.paddock("apply", "--unchecked").stdout
    assert dev.sh("sed -n '1p;$p' numbers.txt; ls") == "one\n21\nnumbers.txt\nsrc\n"
    dev.paddock("apply", "--unchecked", "--into", "../other/src")
    assert dev.sh("head -1 ../other/numbers.txt") == "one\n"
    assert len(dev.notes("ws", "draft.applied")) == 2


@pytest.mark.parametrize("has_git", [True, False])
def test_a_second_upload_sends_only_what_is_new_and_is_the_same_project(server, dev, has_git):
    dev.write("big.bin", os.urandom(1 << 20))
    dev.sh("git add . && git commit -qm big" if has_git else "rm -rf .git")
    dev.write("loose.bin", os.urandom(1 << 20))
    dev.env |= {"ANTHROPIC_API_KEY": KEY, "PADDOCK_GIT_TOKEN": "git-secret"}
    with Tap(server) as tap:
        dev.env["PADDOCK_URL"] = tap.url
        dev.new("--name", "first")
        dev.approve("first", "--check", "true")
        assert len(tap.sent()) > 2 << 20
        dev.sh("echo more >> numbers.txt" + "; git commit -qam more" * has_git)
        second = dev.json("new", "--name", "second")
        sent = tap.sent()
        assert len(sent) < 16 << 10 and b'"second"' in sent
        assert not [word for word in (KEY, "git-secret", "/usr/bin") if word.encode() in sent]
        assert second["environment"]["approved"]["checks"] == ["true"]
        assert "2 workspaces" in dev.refused("status", status=2)

        other = {"PADDOCK_TOKEN": server.person("other", team="theirs").token}
        assert dev.json("new", env=other)["project_id"] != second["project_id"]
        assert len(tap.sent()) > 2 << 20
        assert dev.inside("second", "tail -1 numbers.txt; wc -c < big.bin") == "more\n1048576\n"


def test_the_options_of_a_folder_mean_what_they_do_locally(user, server, dev):
    dev.sh("echo 21 >> numbers.txt; git commit -qam second; echo dirty >> numbers.txt")
    dev.sh("mkdir out; printf 'a\\r\\n' > out/data; echo '* text' > out/.gitattributes")
    assert dev.throwaway("pwd; tail -1 ../numbers.txt", cwd=dev.cwd / "src").split() == [
        "/workspace/src",
        "dirty",
    ]
    old = ["--repo", "project", "--base", "HEAD~"]
    assert dev.throwaway("tail -1 numbers.txt", *old, cwd=dev.home) == "20\n"
    assert "no commit called" in dev.refused("new", "--base", "nowhere")
    assert "in the project" in dev.refused("new", "--include", "../.gitconfig", status=2)
    assert "part of the project" in dev.refused("new", "--include", "docs", status=2)
    assert "--repo URL" in dev.refused("new", "--push-on-exit", status=2)
    assert "home folder" in dev.refused("new", cwd=dev.home)

    checked = ["--setup", "test ! -e out", "--check", "test $(wc -c < out/data) = 3"]
    dev.new("--name", "ws", "--include", "out", *checked)
    dev.sh("rm -r out")
    user.paddock("gc")
    dev.verify("ws")
    assert dev.json("keep", "ws")["workspace"]["draft"]["files"] == []


def test_sync_uploads_the_branch_as_it_is_now(server, dev):
    dev.new("--name", "ws")
    dev.inside("ws", "echo draft > draft.txt", "--keep")
    dev.sh("echo 21 >> numbers.txt; git commit -qam second; git checkout -qb elsewhere HEAD~")
    assert "in that folder" in dev.refused("sync", "ws", cwd=dev.home)
    assert "paddock sync ws" in server.operator.post("/v1/workspaces/ws/sync", status=409)["detail"]
    assert dev.json("sync")["sync"]["commit"] == dev.sh("git rev-parse main").strip()
    assert dev.inside("ws", "tail -1 numbers.txt; cat draft.txt") == "21\ndraft\n"


@pytest.mark.only_full
def test_shallow_and_partial_clones_submodules_and_lfs_arrive(server, dev):
    dev.sh("""
        echo 21 >> numbers.txt; git commit -qam second
        git config uploadpack.allowFilter true
        git clone -q --depth 1 file://$PWD ../shallow
        git clone -q --filter=blob:none file://$PWD ../partial
        git init -q --object-format=sha256 ../long; git -C ../long commit -qm first --allow-empty
    """)
    for name in "shallow", "partial", "long":
        assert dev.throwaway("git log --oneline | wc -l", "--repo", f"../{name}") == "1\n"
    dev.sh("git -C ../shallow commit -qm third --allow-empty")
    assert dev.throwaway("git log --format=%s", "--repo", "../shallow") == "third\nsecond\n"

    dev.sh("""
        git lfs install --skip-repo; git lfs track '*.bin'; echo large > a.bin
        git clone -q . ../library
        git -c protocol.file.allow=always submodule -q add ../library library
        git add . && git commit -qm more; echo uncommitted > b.bin
    """)
    dev.new("--name", "ws")
    assert dev.inside("ws", "cat a.bin b.bin library/docs/*") == "large\nuncommitted\nguide\n"
    dev.inside("ws", "echo changed > a.bin", "--keep")
    dev.paddock("apply")
    assert (dev.cwd / "a.bin").read_text() == "changed\n"


def exercise_streams(dev):
    dev.new("--name", "ws", "--empty")
    data = os.urandom(6 << 20)
    script = "cat; echo said >&2; exit 7"
    done = dev.paddock("exec", "ws", "--", "sh", "-c", script, input=data, text=False, status=7)
    assert hashlib.sha256(done.stdout).digest() == hashlib.sha256(data).digest()
    assert done.stderr == b"said\n"
    dev.write("data/blob", data[: 1 << 20], "755")
    dev.paddock("cp", "data", "ws:copy")
    dev.paddock("cp", "ws:copy", "back")
    assert fingerprint(dev.cwd / "back") == fingerprint(dev.cwd / "data")


@pytest.mark.concurrent
def test_commands_pass_streams_signals_and_statuses(user, server, dev):
    user.configure(limits={"command": 1})
    exercise_streams(dev)
    assert dev.sh("paddock exec ws -- yes | head -1 || echo $?") == "y\n141\n"
    dev.paddock("exec", "ws", "--timeout", "600", "--", "sleep", "1.2")
    assert "No such file" in dev.refused("cp", "ws:missing", ".")

    script = "trap 'echo caught; exit 9' USR1; echo ready; while sleep 0.05; do :; done"
    command = dev.start("paddock", "exec", "ws", "--", "sh", "-c", script)
    read_until(command.stdout.fileno(), b"ready")
    command.send_signal(signal.SIGUSR1)
    assert command.communicate(timeout=PATIENCE)[0] == b"caught\n" and command.returncode == 9

    stalled = dev.start("paddock", "exec", "ws", "--", "yes")
    read_until(stalled.stdout.fileno(), b"y")
    stalled.terminate()
    assert stalled.wait(PATIENCE) in (-signal.SIGTERM, 128 + signal.SIGTERM)

    killed = dev.start("paddock", "exec", "ws", "--", "sh", "-c", "echo ready; exec sleep 987")
    read_until(killed.stdout.fileno(), b"ready")
    killed.kill()
    until(lambda: "987" not in dev.inside("ws", "cat /proc/[0-9]*/cmdline || true"), "its end")


def test_a_terminal_and_the_interactive_shell(server, dev):
    dev.new("--name", "ws")
    process, terminal = dev.start_on_terminal("paddock", "shell")
    read_until(terminal, b"ws:/workspace")
    os.write(terminal, b"tty; exit 3\n")
    read_until(terminal, b"/dev/pts/")
    assert process.wait(PATIENCE) == 3
    os.close(terminal)
    assert "guide" in dev.paddock(input=b"/use ws\n!cat docs/guide.md\n").stdout


@pytest.mark.only_full
def test_an_agents_own_interface_outlasts_its_terminal(model, server, dev):
    model.script["Make it"] = [bash("touch made"), Reply("It is made.")]
    with Terminal(dev) as terminal:
        terminal.open("attach", "--name", "ws", "--harness", "claude-code", "--no-network")
        terminal.expect(READY["claude-code"])
        terminal.say("Make it")
        terminal.expect("It is made.")
        terminal.close()
        terminal.open("attach", "-w", "ws")
        terminal.expect("It is made.")
        terminal.leave()
    assert dev.draft("ws") == {"made": "added"}


def test_the_library_and_image_import_reach_the_server(server, dev):
    said = run_library_program(dev)
    assert said.split()[1:] == ["1", "NOT_FOUND"]
    assert server.operator.get("/v1/workspaces/lib")

    dev.env["PADDOCK_TOKEN"] = server.person("owner", "owner").token
    dev.sh("mkdir -p root/bin; cp $(type -P busybox) root/bin/sh")
    dev.sh("tar -C root -c . | paddock image import small -")
    assert dev.paddock("run", "--empty", "--image", "small", "sh", "-c", "echo in").stdout == "in\n"


def test_over_tls_the_certificate_is_checked(user, site, authority, visitor):
    user.write("site.key", authority.key.read_bytes(), "600")
    tls = ["--host", site.name, "--certificate", authority.server, "--key", "site.key"]
    with Server(user, *tls, authority=authority.certificate) as server:
        visitor.env |= {"PADDOCK_URL": server.url, "PADDOCK_TOKEN": server.person("dev").token}
        assert "SSL_CERT_FILE" in visitor.refused("ls")
        visitor.env["SSL_CERT_FILE"] = str(authority.certificate)
        by_address = f"https://{socket.gethostbyname(site.name)}:{server.port}"
        assert "subject name" in visitor.refused("ls", env={"PADDOCK_URL": by_address})
        plain = server.url.replace("https", "http")
        assert "plain http" in visitor.refused("ls", env={"PADDOCK_URL": plain})
        visitor.env["HTTPS_PROXY"] = site.proxy()
        exercise_streams(visitor)
        assert set(site.proxied) == {f"CONNECT {site.name}:{server.port}"}


def test_login_stores_a_token_for_its_own_server_alone(user, server, visitor):
    assert "not logged in" in visitor.refused("login")
    link = user.paddock("user", "add", "dev").stdout.strip()
    assert "as dev, with the role member" in visitor.paddock("login", link).stdout
    stored = visitor.state / "login.json"
    assert stored.stat().st_mode & 0o777 == 0o600
    token = json.loads(stored.read_text())["token"]
    assert server.url in visitor.refused("login", link)
    assert visitor.json("doctor")["checks"][0]["name"] == "server"
    assert not visitor.json("engine", "status")["running"]
    elsewhere = {"PADDOCK_URL": f"http://localhost:{server.port}"}
    assert "no token for" in visitor.refused("ls", env=elsewhere)
    operator = {"PADDOCK_TOKEN": server.operator.token}
    assert visitor.json("login", env=operator)["role"] == "operator"
    assert visitor.json("logout") == {"url": server.url, "revoked": True}
    assert "does not accept" in visitor.refused("login", server.url, input=token.encode())
    assert not stored.exists()

    process, terminal = visitor.start_on_terminal("paddock", "login", server.url + "/")
    read_until(terminal, b"Your token")
    os.write(terminal, server.operator.token.encode() + b"\n")
    assert server.operator.token.encode() not in read_until(terminal, b"logged in")
    assert process.wait(PATIENCE) == 0
    os.close(terminal)
    assert visitor.json("logout") == {"url": server.url, "revoked": False}
    assert server.operator.get("/v1/me")


def test_a_wrong_address_or_role_is_explained(model, server, dev):
    def at(url, **options):
        return dev.refused("ls", env={"PADDOCK_URL": url}, **options)

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "cannot reach" in at(f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert "not as Paddock does" in at(model.url)
    assert "as in https://" in at("paddock.example", status=2)
    viewer = {"PADDOCK_TOKEN": server.person("viewer", "viewer").token}
    assert "needs the role member" in dev.refused("new", env=viewer)
    assert "operator" in dev.refused("new", "--empty", "--mount", ".:/data")


@pytest.mark.concurrent
def test_a_revoked_token_and_a_stopped_or_killed_server_end_a_call(user, server, dev):
    dev.new("--name", "ws", "--empty")

    def follow(token):
        process = dev.start("paddock", "events", "ws", "-f", "--json", env={"PADDOCK_TOKEN": token})
        read_until(process.stdout.fileno(), b"\n")
        return process

    def complaint(process, status=1):
        errors = process.communicate(timeout=PATIENCE)[1].decode()
        assert process.returncode == status and errors.count("\n") == 1, errors
        return errors

    first, second = follow(dev.env["PADDOCK_TOKEN"]), follow(server.operator.token)
    server.operator.inside("ws", "echo live")
    read_until(first.stdout.fileno(), b"command.ended")
    user.paddock("token", "revoke", dev.env["PADDOCK_TOKEN"])
    assert "revoked" in complaint(first)
    assert "paddock login" in dev.refused("ls")
    server.stop()
    assert "stopping" in complaint(second)

    with Server(user) as again:
        dev.env |= {"PADDOCK_URL": again.url, "PADDOCK_TOKEN": again.operator.token}
        argv = ["paddock", "exec", "ws", "--", "sh", "-c", "echo ready; sleep 600"]
        command = dev.start(*argv, stdin=subprocess.PIPE)
        read_until(command.stdout.fileno(), b"ready")
        user.kill_engine()
        assert "was cut" in complaint(command, 125)
        again.process.wait(PATIENCE)


def test_the_other_commands_work_there_too(server, dev):
    dev.new("--name", "ws")
    dev.inside("ws", "touch new", "--keep")
    dev.approve("ws", "--check", "test -e new")
    assert dev.verify("ws")["tree"] in dev.paddock("receipt", "--json").stdout
    dev.paddock("fork", "ws", "--name", "copy")
    assert dev.draft("copy") == {"new": "added"}
    dev.paddock("key", "set", "anthropic", input=b"made-up")
    assert [each["user"] for each in dev.json("key", "ls")] == ["dev"]
    assert "ws" in dev.paddock("credits", "usage", "--csv").stdout
    assert "copy" in dev.paddock("queue").stdout
    assert "needs the role admin" in dev.refused("audit")


def test_a_preview_has_a_link_that_signs_nobody_in_and_can_be_forwarded(server, dev):
    dev.write("app.py", SOURCE)
    dev.new("--name", "ws")
    link = dev.paddock("preview", "--", *APP).stdout.strip()
    assert server.stranger.send("GET", link.removeprefix(server.url)).status == 401
    assert "the app" in enter(link, Client(server, dev.env["PADDOCK_TOKEN"])).get("/")
    forward = dev.start("paddock", "preview", "--forward", "--json")
    tab = Tab(json.loads(read_until(forward.stdout.fileno(), b"\n"))["url"])
    assert len(tab.get("/digest", method="POST", body=bytes(3 << 20))) == 64
    with tab.websocket() as live:
        assert live.recv() == "localhost:3000 http://localhost:3000 None"
    dev.paddock("preview", "--stop")
    assert forward.wait(PATIENCE) == 0
