"""A shell by WebSocket that outlasts its connection."""

import contextlib
import json
import random

import pytest

from driver import until
from server import await_output, converse

W = "/v1/workspaces/ws"
KEPT = 1 << 20
SLEEPER = "sleep 600 & echo $! > /tmp/pid; echo on; wait"
AWAIT_END = "while test -e /proc/$(cat /tmp/pid); do sleep 0.01; done"


@contextlib.contextmanager
def join(client, script=None, **params):
    """Gives the connection, and the details of its `shell.joined`."""
    argv = {"argv": ["sh", "-c", script]} if script else {}
    with client.websocket(f"{W}/shell", **argv, **params) as ws:
        joined = json.loads(ws.recv())["event"]["message"]["metadata"]
        assert joined["kind"] == "shell.joined"
        yield ws, joined


def refusal(client, **params):
    with client.websocket(f"{W}/shell", **params) as ws:
        return converse(ws)[0]["error"]["code"]


def await_no_viewer(client):
    """It is frozen then, which nothing that holds a lease would allow."""
    until(lambda: client.send("POST", f"{W}/pause").status == 200)


def ended_commands(client):
    events = [each["data"] for each in client.stream("GET", f"{W}/events?follow=false")]
    details = [each["message"].get("metadata", {}) for each in events]
    return [each for each in details if each.get("kind") == "command.ended"]


@pytest.mark.concurrent
def test_both_ways_go_on_where_they_were_cut(server):
    dev, dice = server.person("dev"), random.Random(1)
    dev.new("ws")
    data = dice.randbytes(KEPT // 2)
    with join(dev, f"stty raw -echo; printf '>'; stdbuf -o0 head -c {len(data)}; exit 7") as (
        ws,
        joined,
    ):
        await_output(ws, b">")
    shown, ticket, cuts = b">", joined["ticket"], 0
    while True:
        with join(dev, ticket=ticket, after=len(shown)) as (ws, joined):
            assert (joined["from"], joined["ticket"]) == (len(shown), ticket)
            end = joined["typed"] + dice.randrange(1, 60_000)
            if joined["typed"] == len(data):
                last, outputs = converse(ws)
                break
            ws.send_binary(data[joined["typed"] : end])
            shown += ws.recv()[1:]
            ws.sock.close()
            cuts += 1
    assert shown + outputs[1] == b">" + data
    assert last == {"result": {"exit_status": 7}} and cuts > 8


def test_with_no_viewer_it_goes_on_and_keeps_its_latest_output(server):
    dev = server.person("dev")
    dev.new("ws")
    script = r"until test -e go; do sleep 0.01; done; printf '\033[?2004h'; seq 300000; exit 3"
    with join(dev, script) as (_, first):
        pass
    dev.inside("ws", "touch go")
    until(lambda: any(each["exit_status"] == 3 for each in ended_commands(dev)))
    await_no_viewer(dev)
    with join(dev, ticket=first["ticket"], after=0) as (ws, joined):
        last, outputs = converse(ws)
    everything = b"\033[?2004h" + b"".join(b"%d\r\n" % n for n in range(1, 300001))
    assert (joined["from"], outputs[1]) == (len(everything) - KEPT, everything[-KEPT:])
    assert joined["modes"].startswith("\033[?2004h") and last["result"]["exit_status"] == 3
    assert dev.get(W)["sandbox"] == "frozen"

    with join(dev, "seq 900000") as (ws, joined):
        assert converse(ws)[1][1].split() == [b"%d" % n for n in range(1, 900001)]


@pytest.mark.also_root
@pytest.mark.concurrent
def test_it_outlasts_a_pause_and_ends_with_its_sandbox(user, server):
    dev = server.person("dev")
    dev.new("ws")
    with join(dev, "exec bash --norc", window=24 << 16 | 80) as (ws, _):
        ws.send_binary(b"n=41; suspend -f; stty size\n")
        await_output(ws, b"24 80")
        dev.post(f"{W}/pause", status=409)
    await_no_viewer(dev)
    user.paddock("env", "set", "ws", "--setup", "true", "--check", "true")
    user.paddock("env", "approve", "ws")
    assert dev.get(W)["sandbox"] == "frozen"
    with join(dev, "exit 1", window=30 << 16 | 100) as (ws, joined):
        assert joined["seen"] > joined["from"] == 0
        ws.send_binary(b"echo $((n + 1)) $(stty size)\n")
        await_output(ws, b"42 30 100")
        dev.post(f"{W}/stop")
        assert converse(ws)[0]["error"]["message"] == "the shell has ended with its sandbox"


def test_it_is_one_persons_and_one_windows(server):
    dev, mate = server.person("dev"), server.person("mate")
    dev.new("ws")
    assert refusal(dev) == "NOT_FOUND"
    with join(dev, SLEEPER) as (first, old):
        await_output(first, b"on")
        assert (dev.get(W)["has_shell"], mate.get(W)["has_shell"]) == (True, False)
        assert refusal(mate, ticket=old["ticket"]) == "NOT_FOUND"
        assert mate.call("DELETE", f"{W}/shell") == {"closed": False}
        assert refusal(dev, ticket=old["ticket"], after=99) == "INVALID"
        with join(dev) as (second, _):
            await_output(second, b"on")
            assert "another window" in converse(first)[0]["error"]["message"]
            assert refusal(dev, ticket=old["ticket"]) == "CONFLICT"
            assert dev.call("DELETE", f"{W}/shell?ticket={old['ticket']}") == {"closed": False}
            assert dev.call("DELETE", f"{W}/shell") == {"closed": True}
            assert converse(second)[0]["error"]["message"] == "the shell was closed"
    dev.inside("ws", AWAIT_END)


@pytest.mark.parametrize(
    "method, path, body",
    [
        ("DELETE", "/v1/users/dev", None),
        ("PATCH", "/v1/users/dev", {"role": "viewer"}),
        ("DELETE", "/v1/tokens/{token}", None),
    ],
)
def test_it_ends_with_the_right_to_it(server, method, path, body):
    dev, mate = server.person("dev"), server.person("mate")
    dev.new("ws")
    for each in dev, mate:
        with join(each, SLEEPER) as (ws, _):
            await_output(ws, b"on")
        each.inside("ws", "test -e /tmp/first || cp /tmp/pid /tmp/first")
    token = dev.get("/v1/tokens")[0]["token_id"]
    server.operator.call(method, path.format(token=token), body)
    mate.inside("ws", AWAIT_END.replace("pid", "first"))
    assert mate.get(W)["has_shell"]


def test_what_is_typed_just_before_leaving_arrives(server):
    dev = server.person("dev")
    dev.new("ws")
    for n in range(20):
        with join(dev, "cat > lines") as (ws, _):
            ws.send_binary(b"%d\n" % n)
        await_no_viewer(dev)
    with join(dev) as (ws, _):
        ws.send_binary(b"\4")
        converse(ws)
    assert dev.inside("ws", "cat lines").split() == [str(n) for n in range(20)]
