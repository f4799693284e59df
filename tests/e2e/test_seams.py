"""Nobody spends or sees what is not theirs, where the parts of the server meet."""

import contextlib
import threading

import pytest

from driver import until
from scripted_model import Reply, write
from server import Client, Server
from test_keys import ANNS, CALL, spent, store

pytest_plugins = ["git_fixtures"]
pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces/ws"


def test_a_removed_key_leaves_previews_and_throwaways(model, server):
    ann = server.person("ann")
    store(ann, ANNS)
    ann.new("ws")
    calls = f"while :; do {CALL} | grep -q 'no model key' && break; sleep 0.2; done; echo refused"
    ann.post(f"{W}/preview", {"argv": ["sh", "-c", f"({calls}) & exec python3 -m http.server 0"]})
    until(lambda: model.requests, "the preview's call")
    argv = ["sh", "-c", f"echo ready; read go; {CALL}"]
    with ann.websocket("/v1/run", argv=argv) as run:
        assert b"ready" in run.recv()
        store(ann, "the-next-key")
        ann.call("DELETE", "/v1/keys/anthropic")
        run.send_binary(b"\n")
        assert b"no model key" in run.recv()
    until(lambda: "refused" in ann.get(f"{W}/preview")["output"], "the preview to be refused")
    assert set(spent(model)) == {ANNS}


def test_a_removed_key_leaves_the_builtin_agent_and_queued_messages(model, server):
    model.key, hold = ANNS, threading.Event()
    model.script = {"first": [write("a", "a", "Wait."), Reply("Done.")], "second": [Reply("Hi.")]}
    model.script["first"][0].hold = hold
    ann = server.person("ann")
    store(ann, ANNS)
    ann.new("ws", harness="builtin")
    with ann.open("POST", f"{W}/prompt", {"prompt": "first"}) as first:
        until(lambda: model.requests, "the turn's call")
        with ann.open("POST", f"{W}/prompt", {"prompt": "second"}) as second:
            ann.call("DELETE", "/v1/keys/anthropic")
            hold.set()
            assert b"key has been removed" in first.read() and b"no model key" in second.read()
    assert spent(model) == [ANNS]


def test_nobody_joins_a_terminal_that_waits_to_open_on_anothers_key(user, model):
    user.write(user.home / "bin/plain", "#!/bin/sh\necho ready; exec sleep 300\n", "755")
    user.env["PATH"] += f":{user.home}/bin"
    user.configure(room={"sandboxes": 1, "grace": 0}, **{"harness plain": {"command": "plain"}})
    with Server(user) as server:
        ann, bob = server.person("ann"), server.person("bob")
        store(ann, ANNS)
        ann.new("ws", harness="plain")
        with bob.websocket("/v1/run", argv=["sh", "-c", "echo ready; read go"]) as holder:
            until(lambda: "ready" in str(holder.recv()), "the only place to be taken")
            with ann.websocket(f"{W}/attach", terminal="xterm") as own:
                until(lambda: ann.get("/v1/queue")["waiting"], "the terminal to wait")
                with bob.websocket(f"{W}/attach", terminal="xterm") as joined:
                    assert "model keys are not yours" in joined.recv()
                holder.send_binary(b"\n")
                until(lambda: "ready" in str(own.recv()), "the terminal to open")


def test_a_removed_persons_queued_message_is_not_sent(model, server):
    hold = threading.Event()
    model.script = {"first": [Reply("Hi.", hold=hold)], "second": [Reply("Hi.")]}
    ann, bob = server.person("ann"), server.person("bob")
    ann.new("ws", harness="builtin")
    with ann.open("POST", f"{W}/prompt", {"prompt": "first"}):
        until(lambda: model.requests, "the turn's call")
        with bob.open("POST", f"{W}/prompt", {"prompt": "second"}):
            server.operator.call("DELETE", "/v1/users/bob")
            hold.set()
            until(lambda: not ann.get(W)["working"], "both turns to end")
    assert len(model.requests) == 1
    assert b"message was not sent" in ann.send("GET", f"{W}/events.jsonl").body


def test_no_invitation_outlasts_its_persons_joining(server):
    admin = server.person("admin", "admin", "team")

    def redeem(made):
        return server.stranger.send("POST", made["link"].removeprefix(server.url)).status

    given = admin.post("/v1/users", {"user": "ann"})
    kept = admin.post("/v1/links", {"user": "ann"})
    assert (redeem(given), redeem(kept)) == (303, 401)

    given = admin.post("/v1/users", {"user": "job"})
    job = Client(server, admin.post("/v1/tokens", {"user": "job"})["token"])
    own = [job.post("/v1/links") for _ in range(2)]
    assert [redeem(each) for each in (given, *own)] == [401, 303, 303]


def test_idle_connections_keep_no_other_team_out(user):
    user.configure(server={"connections": 6})
    with Server(user) as server, contextlib.ExitStack() as held:
        viewer, outsider = server.person("viewer", "viewer"), server.person("ann", team="other")
        for _ in range(6):
            idle = held.enter_context(contextlib.closing(server.connect()))
            idle.request("GET", "/v1/me", headers=viewer.headers)
            assert b"viewer" in idle.getresponse().read()
        assert outsider.get("/v1/me")["team"] == "other"


def test_a_teams_workspace_has_the_teams_build_whoever_calls(server):
    ann = server.person("ann")
    ann.new("ws", setup=["date +%N > ~/built"], check=["cat ~/built"])
    check = server.operator.post(f"{W}/verify")["check"]
    assert check["prepared"]["reused"]
    assert check["steps"][-1]["output"] == ann.inside("ws", "cat ~/built")


def test_an_approval_in_the_background_is_recorded_for_its_workspace(remote, server):
    made = server.operator.new("ws", repo=remote.url, check=["true"])
    entries = server.operator.get("/v1/audit?action=environment.approved")["entries"]
    assert [entry["details"]["workspace_id"] for entry in entries] == [made]
