"""Nobody spends or sees what is not theirs, where the parts of the server meet."""

import threading

import pytest

from driver import until
from scripted_model import Reply, write
from test_keys import ANNS, CALL, spent, store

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
