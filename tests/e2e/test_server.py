"""The HTTP door: its answers, its streams, its limits, and starting and stopping it."""

import contextlib
import hashlib
import http.client
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families
from websocket import ABNF

from driver import KEY, PATIENCE, until
from scripted_model import Reply, bash, write
from server import Client, Server, await_output, converse, frames

pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces/ws"


def metric(server, name):
    text = server.operator.send("GET", "/metrics").body.decode()
    samples = [
        sample for family in text_string_to_metric_families(text) for sample in family.samples
    ]
    return sum(sample.value for sample in samples if sample.name == f"paddock_{name}")


@pytest.mark.also_root
def test_the_server_and_the_command_line_share_one_engine(user, repo):
    user.new("--name", "ws")
    pid = user.engine_pid()
    with Server(user) as server:
        assert server.stranger.get("/healthz") == {"status": "ok"}
        server.operator.inside("ws", "echo new > new.txt", keep=True)
        assert user.draft("ws") == {"new.txt": "added"}
        patch = server.operator.send("GET", f"{W}/diff")
        assert patch.body.decode() == user.paddock("diff", "ws").stdout
        assert server.url in user.refused("serve", "--port", "0")
    assert user.engine_pid() == pid
    assert user.inside("ws", "cat new.txt") == "new\n"


def test_a_command_gives_its_outputs_and_has_a_time_limit(user, server):
    run = {
        "empty": True,
        "argv": ["sh", "-c", r"cat; printf 'a\377' >&2; exit 3"],
        "stdin": "é" * 99999,
    }
    done = server.operator.post("/v1/run", run)
    assert (done["exit_status"], done["stdout"], done["stderr"]) == (3, "é" * 99999, "a\ufffd")
    flood = server.operator.post("/v1/run", run | {"argv": ["sh", "-c", "yes | head -c 9M"]})
    assert flood["truncated"] and len(flood["stdout"]) == 8 << 20
    user.configure(limits={"command": 1})
    server.operator.post("/v1/run", run | {"timeout": 2})
    assert server.operator.post("/v1/run", run | {"argv": ["sleep", "600"]})["timed_out"]
    refusal = server.operator.post("/v1/run", run | {"timeout": 3}, status=422)
    assert refusal["detail"][0]["loc"] == ["body", "timeout"]


@pytest.mark.concurrent
def test_a_websocket_carries_a_commands_bytes_and_signals(server):
    server.operator.new("ws")
    data = random.Random(1).randbytes(3 << 20)
    with server.operator.websocket(f"{W}/exec", argv=["sh", "-c", "sha256sum; echo e >&2"]) as ws:
        for start in range(0, len(data), 1 << 19):
            ws.send_binary(data[start : start + (1 << 19)])
        ws.send_binary(b"")
        last, outputs = converse(ws)
    assert last["result"]["exit_status"] == 0
    assert outputs == {1: f"{hashlib.sha256(data).hexdigest()}  -\n".encode(), 2: b"e\n"}

    with server.operator.websocket(f"{W}/exec", argv=["sh", "-c", "echo on; exec sleep 600"]) as ws:
        await_output(ws, b"on")
        ws.send(json.dumps({"signal": 15}))
        assert converse(ws)[0]["result"]["exit_status"] == 143
    with server.operator.websocket(f"{W}/exec", argv=["sleep", "600"]) as ws:
        ws.send("what?")
        assert converse(ws)[0]["error"]["code"] == "INVALID"


def test_a_websocket_holds_output_back_at_its_clients_limit(server):
    server.operator.new("ws")
    script = "read go; head -c 4M /dev/zero; touch done; cat"
    with server.operator.websocket(f"{W}/exec", argv=["sh", "-c", script]) as ws:
        ws.send(json.dumps({"until": 1}))
        ws.send_binary(b"go\n")
        size = len(ws.recv()) - 1
        for _ in range(200):
            ws.ping()
            assert ws.recv_frame().opcode == ABNF.OPCODE_PONG
        server.operator.inside("ws", "test ! -e done")

        # No limit can arrive behind this much, so none holds.
        def paste():
            for _ in range(32):
                ws.send_binary(bytes(1 << 19))
            ws.send_binary(b"")
            ws.send(json.dumps({"until": 1 << 30}))

        with ThreadPoolExecutor() as pool:
            pool.submit(paste)
            assert size + len(converse(ws)[1][1]) == 20 << 20


@pytest.mark.concurrent
def test_a_terminal_by_websocket_resizes_and_ends_with_its_client(server):
    server.operator.new("ws")
    options = {"argv": "bash", "terminal": "xterm", "window": 24 << 16 | 80}
    with server.operator.websocket(f"{W}/exec", **options) as ws:
        ws.send_binary(b"test -t 2 && stty size\n")
        await_output(ws, b"24 80")
        ws.send(json.dumps({"resize": {"rows": 50, "columns": 132}}))
        ws.send_binary(
            b"until stty size | grep 132; do :; done; echo $$ > /tmp/pid; echo $((6*7))!\n"
        )
        await_output(ws, b"42!")
        ws.ping("hello")
        until(lambda: ws.recv_frame().opcode == ABNF.OPCODE_PONG)
        ws.sock.close()
    server.operator.inside("ws", "while test -e /proc/$(cat /tmp/pid); do sleep 0.01; done")
    assert server.operator.get(f"{W}/attach?terminal=x", status=400)["code"] == "INVALID"


@pytest.mark.concurrent
def test_events_resume_from_a_cursor_with_none_lost(server):
    operator = server.operator
    operator.new("ws")
    operator.inside("ws", "true")
    stored = operator.stream("GET", f"{W}/events?follow=false")
    assert [int(frame["id"]) for frame in stored] == list(range(1, len(stored) + 1))
    cursor = {"Last-Event-ID": stored[-2]["id"]}
    with operator.open("GET", f"{W}/events?follow=true&after=0", headers=cursor) as response:
        live = frames(response)
        assert next(live) == stored[-1]
        operator.inside("ws", "echo later")
        started, ended = next(live), next(live)
        assert int(started["id"]) == len(stored) + 1
        assert ended["data"]["message"]["metadata"]["stdout"] == "later\n"
        assert metric(server, "http_streams") == 1
    until(lambda: metric(server, "http_streams") == 0, "the vanished reader to be dropped")


@pytest.mark.concurrent
def test_a_turn_streams_with_the_servers_key_and_outlasts_its_client(user, model, server):
    member = server.person("dev")
    member.new("ws")
    model.script["Greet"] = [write("hi.txt", "hi"), Reply("Done.")]
    model.script["Linger"] = [
        bash("until test -e /tmp/go; do sleep 0.01; done"),
        write("late", "x"),
        Reply("Ok."),
    ]
    *events, last = member.stream("POST", f"{W}/prompt", {"prompt": "Greet", "harness": "builtin"})
    types = [frame["data"]["type"] for frame in events]
    assert last == {"data": "[DONE]"} and "user.prompt" in types and "turn.ended" in types
    with member.open("POST", f"{W}/prompt", {"prompt": "Linger"}) as response:
        next(frame for frame in frames(response) if frame["data"]["type"] == "item.started")
    member.inside("ws", "touch /tmp/go")
    until(lambda: not member.get(W)["working"])
    assert user.draft("ws") == {"hi.txt": "added", "late": "added"}

    whole = member.post(f"{W}/prompt", {"prompt": "Greet"}, headers={"Accept": "application/json"})
    assert whole["error"] is None and whole["workspace"]["workspace_name"] == "ws"
    model.failures += [400] * 9
    *_, failure, last = member.stream("POST", f"{W}/prompt", {"prompt": "Greet"})
    assert failure["data"]["event_type"] == failure["data"]["type"] == "error"
    assert failure["data"]["error_message"] and last == {"data": "[DONE]"}
    assert KEY not in server.log_file.read_text()


def test_any_call_can_stream_its_events_before_its_result(server):
    server.operator.new("ws", check=["echo checking"])
    *events, last = server.operator.stream(
        "POST", f"{W}/verify", None, {"Accept": "text/event-stream"}
    )
    assert last["event"] == "result" and last["data"]["check"]["result"] == "passed"
    assert events and {frame["event"] for frame in events} == {"message"}


def test_bad_input_names_its_field(server):
    operator = server.operator
    operator.new("ws")
    deep = b'{"argv": ' + b"[" * 5000 + b"]" * 5000 + b"}"
    for method, path, body, headers, place in [
        ("POST", f"{W}/exec", b"{not json", None, ["body"]),
        ("POST", f"{W}/exec", b"\xff\xfe", None, ["body"]),
        ("POST", f"{W}/exec", b"[]", None, ["body"]),
        ("POST", f"{W}/exec", deep, None, ["body"]),
        ("POST", f"{W}/exec", b'{"argv": ' + b"[" * 40 + b"]" * 40 + b"}", None, ["body"]),
        ("POST", f"{W}/exec", {"argv": ["a\0b"]}, None, ["body"]),
        ("POST", f"{W}/exec", {}, None, ["body", "argv"]),
        ("POST", f"{W}/exec", {"argv": "ls"}, None, ["body", "argv"]),
        ("POST", f"{W}/exec", {"argv": ["ls"], "stdin": 1}, None, ["body", "stdin"]),
        ("POST", f"{W}/exec", {"argv": ["ls"], "kep": True}, None, ["body", "kep"]),
        ("GET", f"{W}/events?after=-1", None, None, ["query", "after"]),
        ("GET", f"{W}/events?after=1e99", None, None, ["query", "after"]),
        ("GET", f"{W}/events", None, {"Last-Event-ID": "x"}, ["header", "Last-Event-ID"]),
        ("GET", "/v1/workspaces/a%00b", None, None, ["path", "workspace"]),
        ("GET", "/v1/workspaces/%ff", None, None, ["path", "workspace"]),
    ]:
        refusal = operator.call(method, path, body, 422, headers)
        assert refusal["detail"][0]["loc"] == place, (path, body, refusal)
    assert operator.get("/v1/workspaces/nothing", status=404)["code"] == "NOT_FOUND"
    assert operator.get("/v1/nothing", status=404)["code"] == "NOT_FOUND"
    wrong = operator.send("PUT", W)
    assert (wrong.status, wrong.headers["allow"]) == (405, "GET, DELETE")
    as_notepad_saves_it = b'\xef\xbb\xbf{\r\n"argv": ["true"]\r\n}\r\n'
    assert operator.post(f"{W}/exec", as_notepad_saves_it)["exit_status"] == 0


def test_a_large_body_is_refused_by_its_head(server):
    with server.dial() as connection:
        head = (
            f"POST /v1/users HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {server.operator.token}\r\n"
        )
        connection.sendall(f"{head}Content-Length: {(1 << 20) + 1}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    assert server.operator.post("/v1/users", b" " * (2 << 20), status=413)["code"] == "TOO_LARGE"


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


@pytest.mark.concurrent
def test_connections_are_limited_and_strangers_give_way(user):
    user.configure(server={"connections": 6, "requests_each": 3})
    with Server(user) as server, contextlib.ExitStack() as held:
        first, second = server.person("first"), server.person("second")
        first.new("ws")
        idle = [held.enter_context(server.dial()) for _ in range(6)]
        for _ in range(3):
            assert held.enter_context(first.open("GET", f"{W}/events?follow=true")).status == 200
        assert first.get(W, status=429)["code"] == "TOO_MANY"
        assert is_closed(idle[0])

        def follow():
            return held.enter_context(second.open("GET", f"{W}/events?follow=true")).status

        for _ in range(3):
            until(lambda: follow() == 200, "the refused connection to have left")
        with server.dial() as connection:
            assert connection.recv(4096).startswith(b"HTTP/1.1 503")


def dribble_until_cut(connection, patience):
    connection.settimeout(0.5)

    def is_cut():
        with contextlib.suppress(TimeoutError):
            return is_closed(connection)
        return not connection.send(b"a")

    until(is_cut, "it to be cut", patience)


@pytest.mark.only_full
def test_a_client_that_dribbles_is_cut_and_a_quiet_stream_is_pinged(server):
    server.operator.new("ws")
    with server.operator.open("GET", f"{W}/events?follow=true") as quiet, server.dial() as slow:
        slow.sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
        dribble_until_cut(slow, PATIENCE)
        until(lambda: quiet.readline() == b": ping\n")


@pytest.mark.only_full
def test_a_body_that_dribbles_is_cut_after_its_minute(server):
    head = f"POST /v1/users HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {server.operator.token}\r\n"
    with server.dial() as slow:
        slow.sendall(f"{head}Content-Length: 100000\r\n\r\n".encode())
        dribble_until_cut(slow, 60 + PATIENCE)
    until(lambda: metric(server, "http_connections") == 1, "it to be given back")


@pytest.mark.only_full
def test_a_reader_that_takes_nothing_is_dropped(server):
    server.operator.new("ws")
    server.operator.inside("ws", "seq 5000000 > large", keep=True)
    with server.operator.open("GET", f"{W}/diff") as stalled:
        assert metric(server, "http_connections") >= 2
        until(lambda: metric(server, "http_connections") == 1, "it to be dropped")
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            stalled.read()


def test_the_log_and_the_metrics_hold_no_secret(server):
    member = server.person("dev")
    workspace = member.new("ws")
    link = member.post("/v1/links")["link"].removeprefix(server.url)
    server.stranger.send("GET", link)
    member.inside("ws", "echo hush-hush")
    member.send("GET", "/hush-hush?token=hush-hush")
    member.call("DELETE", f"/v1/tokens/{member.token}")
    until(lambda: metric(server, "http_connections") == 1)
    assert metric(server, "workspaces") == metric(server, "sandboxes") == 1
    assert metric(server, "http_request_seconds_count") >= 9
    told = server.operator.send("GET", "/metrics").body.decode()
    server.person("other", "owner", "others").get("/metrics", status=403)
    server.stop()
    told += server.log_file.read_text()
    assert not [secret for secret in ("hush", member.token, link[-48:]) if secret in told]
    line = next(line for line in server.log() if line.get("route", "").endswith("/exec"))
    assert (line["user"], line["status"], line["workspace_id"]) == ("dev", 200, workspace)


@pytest.mark.concurrent
def test_a_stop_lets_requests_finish_and_ends_streams_cleanly(user, server):
    server.operator.new("ws")
    script = "touch /tmp/on; until test -e /tmp/go; do sleep 0.01; done; echo finished"
    busy = server.connect()
    busy.request(
        "POST", f"{W}/exec", json.dumps({"argv": ["sh", "-c", script]}), server.operator.headers
    )
    with server.operator.open("GET", f"{W}/events?follow=true") as events, server.dial() as idle:
        user.inside("ws", "until test -e /tmp/on; do sleep 0.01; done")
        server.process.terminate()
        assert b"command.started" in events.read() and is_closed(idle)
    with pytest.raises(ConnectionRefusedError):
        server.dial()
    user.inside("ws", "touch /tmp/go")
    assert json.load(busy.getresponse())["stdout"] == "finished\n"
    assert server.process.wait(PATIENCE) == 0


@pytest.mark.concurrent
def test_the_port_closes_when_serve_is_killed_or_the_engine_stops(user):
    def is_free(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) != 0

    with Server(user) as server:
        server.process.kill()
        server.process.wait()
        until(lambda: is_free(server.port))
    until(lambda: ":8000/" in user.paddock("user", "link").stdout, "the server to have wound up")
    with Server(user) as server:
        server.operator.new("ws")
        with server.operator.open("GET", f"{W}/events?follow=true") as events:
            user.paddock("engine", "stop")
            assert events.read()
        assert server.process.wait(PATIENCE) == 0


def test_another_address_needs_tls(user, site, authority):
    address = socket.gethostbyname(site.name)
    assert "--certificate" in user.refused("serve", "--host", address)
    assert "--url" in user.refused("serve", "--host", address, "--behind-proxy", status=2)
    assert "missing.pem" in user.refused("serve", "--certificate", "missing.pem", "--key", "k")
    user.write("site.key", authority.key.read_bytes(), "600")
    tls = ["--host", site.name, "--certificate", authority.server, "--key", "site.key"]
    with Server(user, *tls, authority=authority.certificate) as server:
        assert server.url == f"https://{site.name}:{server.port}"
        server.operator.new("ws")
        assert len(server.operator.inside("ws", "yes | head -c 3M")) == 3 << 20
        with server.operator.websocket(f"{W}/exec", argv=["echo", "hi"]) as ws:
            assert converse(ws)[1][1] == b"hi\n"
        browser = server.browser(server.operator)
        assert browser.headers["Cookie"].startswith("__Host-") and browser.get("/v1/me")
        plain = http.client.HTTPConnection(address, server.port, PATIENCE)
        with pytest.raises((http.client.HTTPException, ConnectionError)):
            plain.request("GET", "/healthz")
            plain.getresponse()


def test_behind_a_proxy_links_and_addresses_are_the_proxys(user):
    with Server(user, "--behind-proxy", "--url", "https://Paddock.example:443/") as server:
        assert server.operator.post("/v1/links")["link"].startswith(
            "https://paddock.example/signin/"
        )
        through = {"Host": "paddock.example", "X-Forwarded-For": "spoofed, 203.0.113.9"}
        Client(server, server.operator.token, **through).get("/v1/me")
        until(lambda: "203.0.113.9" in server.log_file.read_text())
        server.operator.new("ws")
        with server.dial() as connection:  # As nginx asks, unless it is told otherwise.
            head = f"Host: paddock.example\r\nX-API-Key: {server.operator.token}"
            connection.sendall(f"GET {W}/events?follow=false HTTP/1.0\r\n{head}\r\n\r\n".encode())
            assert b"\r\n\r\nid: 1\n" in connection.makefile("rb").read()
