"""Asking for a preview, finding its app, and its end. test_preview_proxy.py has the serving."""

import json
import re
import signal
import socket

import pytest

from driver import PATIENCE, read_until, until
from previews import APP, SOURCE, Tab, enter
from scripted_model import Reply, write

usual = pytest.mark.only(files="layers", streams="pass")


@pytest.fixture
def ws(user, repo):
    user.write("app.py", SOURCE)
    return user.new("--name", "ws")


def preview(user, *arguments):
    return enter(user.paddock("preview", "ws", *arguments).stdout.strip())


def endings(user):
    return [each["reason"] for each in user.notes("ws", "preview.ended")]


@pytest.mark.also_root
def test_an_app_is_found_on_any_address_and_each_preview_replaces_the_last(user, ws):
    links = []
    for port, address in enumerate(["127.0.0.1", "::1", "0.0.0.0", "::"], 3000):
        links.append(user.paddock("preview", "--", *APP, address, str(port)).stdout.strip())
        assert re.fullmatch(r"http://[0-9a-f]{20}\.localhost:\d+/\S+", links[-1])
        tab = enter(links[-1])
        assert json.loads(tab.get("/headers"))["host"] == f"localhost:{port}"
    assert endings(user) == ["replaced"] * 3
    assert [each["port"] for each in user.json("preview", "--list")] == [3003]
    with tab.websocket() as live:
        assert live.recv() == "localhost:3003 http://localhost:3003 None"

    assert tab.send(tab.where.path).status == 403
    assert Tab(tab.origin).send("/").status == 401
    assert tab.send("/healthz", {"Host": "localhost"}).status == 404
    assert "the app" in enter(user.paddock("preview", "--link").stdout.strip()).get("/")
    assert not [link for link in links if link[-40:] in json.dumps(user.events("ws"))]

    user.paddock("preview", "--stop")
    assert "no preview of ws" in user.refused("preview", "--link")
    assert '"GET /headers' in user.notes("ws", "command.ended")[-1]["stdout"]


@usual
def test_it_has_the_draft_as_it_was_with_the_environment_and_included_files(user, repo):
    user.write("app.py", SOURCE)
    user.write("out/secret", "included")
    user.write(
        ".paddock.ini",
        "[environment]\nsetup = echo prepared > built\ncheck = true\n"
        "[service other]\ncommand = exec python3 app.py 127.0.0.1 2000\n"
        "ready = curl -s localhost:2000 > served\n",
    )
    user.new("--name", "ws", "--include", "out/secret")
    user.paddock("env", "propose", "ws")
    user.paddock("env", "approve", "ws")
    user.inside("ws", "echo first > kept", "--keep")
    user.inside("ws", "touch unkept")
    tab = preview(user, "--", *APP)
    user.inside("ws", "echo second > kept", "--keep")
    user.paddock("pause", "ws")
    seen = [
        tab.get(f"/file?{name}") for name in ("kept", "unkept", "built", "out/secret", "served")
    ]
    assert seen == ["first\n", "missing", "prepared\n", "included", "<h1>the app</h1>"]
    assert user.json("preview", "--output")["port"] == 3000


@pytest.mark.concurrent
def test_a_live_one_follows_the_draft(user, ws):
    tab = preview(user, "--live", "--", *APP)
    user.inside("ws", "echo new > added; rm numbers.txt", "--keep")
    until(lambda: user.notes("ws", "preview.updated"))
    assert [tab.get("/file?added"), tab.get("/file?numbers.txt")] == ["new\n", "missing"]


@usual
def test_of_several_ports_the_one_with_a_page_is_taken_unless_another_is_named(user, ws):
    user.write(
        "several.py",
        "import app, socket, threading\n"
        "silent = socket.create_server(('', 1000))\n"
        "class Api(app.Handler):\n"
        "    def at_(self, _): self.answer(b'{}', 'application/json')\n"
        "api, page = app.Server(('', 2000), Api), app.Server(('', 4000), app.Handler)\n"
        "threading.Thread(target=api.serve_forever).start(); page.serve_forever()\n",
    )
    user.paddock("cp", "several.py", "ws:several.py")
    user.paddock("keep", "ws")
    assert "the app" in preview(user, "--", "python3", "several.py").get("/")
    assert preview(user, "--port", "2000", "--", "python3", "several.py").get("/") == "{}"
    assert "localhost:4567" in preview(user, "--port", "4567", "--", *APP).get("/headers")
    no_page = "import app; del app.Handler.at_; app.Server(('', 80), app.Handler).serve_forever()"
    assert preview(user, "--", "python3", "-c", no_page).send("/").status == 404


@usual
def test_an_app_that_exits_or_never_answers_gives_its_last_output(user, ws):
    def failure(script, *flags):
        done = user.paddock("preview", *flags, "--", "sh", "-c", script, status=1)
        assert not done.stdout
        return done.stderr.splitlines()[-1]

    said = failure("seq 50000; echo no database >&2; exit 7")
    assert "status 7 before it answered" in said and "50000 | no database" in said
    assert "only the draft" in failure("not-installed")
    user.configure(limits={"preview_start": 2})
    said = failure("echo compiling; sleep 600")
    assert "not answered in 2 seconds. It has opened no port. Its last output: compiling" in said
    assert "It was asked on port 1" in failure("python3 app.py ::1 2 & wait", "--port", "1")
    statuses = [each["exit_status"] for each in user.notes("ws", "command.ended")]
    assert statuses == [7, 127, 124, 124] and endings(user) == ["failed"] * 4


@usual
def test_a_wrong_request_leaves_the_running_preview_alone(user, ws):
    tab = preview(user, "--", *APP)
    assert "Name a command" in user.paddock("preview", status=1).stderr
    for wrong, word in [
        ("--port 70000", '"port"'),
        ("--port 61999", "Paddock's own"),
        ("ws npm", "put --"),
        ("--stop --link", "cannot go with"),
        ("--link -- true", "no command"),
        ("--user x", "goes with --stop"),
        ("ws --forward 0", "takes a port"),
    ]:
        assert word in user.refused("preview", *wrong.split(), status=2)
    assert "the app" in tab.get("/")


@usual
@pytest.mark.concurrent
def test_each_way_in_which_one_ends(user, ws):
    assert preview(user, "--", *APP).send("/exit").status == 502
    until(lambda: endings(user))
    assert "goodbye" in user.notes("ws", "command.ended")[0]["stdout"]

    waiting = user.start("paddock", "preview", "--", "sleep", "600")
    read_until(waiting.stderr.fileno(), b"preview: sleep 600")
    assert "not answered yet" in user.refused("preview", "--link")
    waiting.send_signal(signal.SIGINT)
    assert waiting.wait(PATIENCE) == 130

    user.configure(limits={"preview": 1})
    user.paddock("preview", "--", "sleep", "600", status=1)
    user.configure(limits={"preview": 1800})

    with preview(user, "--", *APP).websocket() as live:
        live.recv()
        user.paddock("engine", "stop")
        assert live.sock.recv(1) == b""
    assert endings(user) == ["exited", "stopped", "expired", "engine"]

    with preview(user, "--", *APP).open("/events") as events:
        user.paddock("rm", "ws")
        with pytest.raises(Exception, match="IncompleteRead"):
            events.read()
    assert user.json("preview", "--list") == []


@usual
def test_it_keeps_the_engine_alive_until_its_time_is_up(user, ws):
    user.paddock("pause", "ws")
    user.paddock("engine", "stop")
    user.configure(limits={"preview": 4}, engine={"linger": 1})
    user.paddock("preview", "--", *APP)
    until(lambda: not user.engine_pid(), "the engine to end")
    assert endings(user) == ["expired"]


@pytest.mark.concurrent
def test_forwarding_meets_the_same_proxy_and_ends_with_the_preview(user, ws):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert "cannot listen" in user.refused("preview", "--forward", port, "--", *APP)
    forward = user.start("paddock", "preview", "ws", "--forward", port, "--", *APP)
    assert read_until(forward.stdout.fileno(), b"\n") == f"http://localhost:{port}/\n".encode()
    tab = Tab(f"http://localhost:{port}")
    seen = json.loads(tab.get("/headers", {"Cookie": "paddock_session=x; own=1"}))
    assert (seen["host"], seen["cookie"]) == ("localhost:3000", "own=1")
    assert len(tab.get("/digest", method="POST", body=bytes(3 << 20))) == 64
    assert tab.send("/", {"Host": f"rebound.test:{port}"}).status == 403
    assert tab.send("/", {"Origin": "http://elsewhere.test"}).status == 403

    second = user.start("paddock", "preview", "--forward", "--json")
    assert "the app" in Tab(json.loads(read_until(second.stdout.fileno(), b"\n"))["url"]).get("/")
    with tab.websocket() as live:
        assert live.recv() == "localhost:3000 http://localhost:3000 None"
        user.paddock("preview", "--stop")
        assert forward.wait(PATIENCE) == second.wait(PATIENCE) == 0
    assert endings(user) == ["stopped"]


@usual
def test_a_message_works_the_command_out_and_says_what_it_chose(user, repo):
    user.write("public/index.html", "<p>static")
    said = user.paddock("agent", "--name", "ws", "/preview").stdout
    assert "public/index.html suggests a static site" in said and "-m http.server" in said
    assert enter(re.search(r"Open preview: (\S+)", said)[1]).get("/") == "<p>static"


@usual
def test_the_interactive_shell_has_it(user, ws, terminal):
    terminal.open()
    terminal.expect(">")
    terminal.say("/preview -- python3 app.py")
    terminal.expect("The link works once")
    assert [each["state"] for each in user.json("preview", "--list")] == ["ready"]


@usual
@pytest.mark.parametrize(
    ("harness", "name"), [("builtin", "preview"), ("claude-code", "mcp__paddock__preview")]
)
def test_the_agent_starts_one_for_its_person_and_never_sees_the_link(
    user, repo, model, harness, name
):
    user.write("policy.json", json.dumps({"denied_bash_patterns": ["forbidden"]}))
    model.script["Show me the app"] = [
        write("/workspace/app.py", SOURCE),
        Reply("", name, {"command": "forbidden --serve"}),
        Reply("", name, {"command": "echo broken; exit 1"}),
        Reply("", name, {"command": "python3 app.py"}),
        Reply("There it is."),
    ]
    flags = ["--name", "ws", "--harness", harness, "--policy", "policy.json"]
    said = user.paddock("agent", *flags, "Show me the app").stdout
    link = re.search(r"Open preview: (\S+)", said)[1]
    assert "the app" in enter(link).get("/")
    told = json.dumps([request.body for request in model.requests])
    assert "policy blocked" in told and "last output: broken" in told and "on port 3000" in told
    assert link[-40:] not in told + json.dumps(user.events("ws"))
    assert [each["user"] for each in user.notes("ws", "preview.ready")] == ["local"]


@usual
def test_one_that_cannot_be_paid_for_leaves_the_last_running(user, ws):
    tab = preview(user, "--", *APP)
    user.paddock("credits", "set", "0")
    assert "credits" in user.refused("preview", "ws", "--", *APP)
    assert "the app" in tab.get("/")
    assert endings(user) == []
