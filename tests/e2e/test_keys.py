"""Stored model keys and git tokens: whose is used, where it goes, and that it is never shown."""

import json
import os
import re
import sqlite3
import threading
from contextlib import closing

import pytest
from websocket import WebSocketBadStatusException

from driver import KEY, read_until, until
from git_server import NO_TOKEN, TOKEN, files_holding
from manual import block
from scripted_model import Reply, ScriptedModel, write
from server import Client, Server
from test_git_contents import link

pytest_plugins = ["git_fixtures"]
pytestmark = pytest.mark.only(files="layers", streams="pass")
ANNS, TEAMS = "sk-made-up-anns-51c7e0", "sk-made-up-teams-9d24b6"
W = "/v1/workspaces/ws"
MESSAGE = {"model": "claude-sonnet-5-5", "max_tokens": 9, "messages": []}
CALL = f"""curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" \
    -d '{json.dumps(MESSAGE)}' || true"""


def store(client, secret, kind="anthropic", status=201, **options):
    return client.post("/v1/keys", {"kind": kind, "secret": secret, **options}, status=status)


def spent(model):
    """The keys that the model has been shown since this was last asked."""
    keys = [request.headers["x-api-key"] for request in model.requests]
    model.requests.clear()
    return keys


def test_a_persons_key_comes_before_the_teams_and_that_before_the_servers(user, model, server):
    admin, ann = server.person("admin", "admin", "team"), server.person("ann", team="team")
    outsider = server.person("outsider", "owner", "other")
    ann.new("ws")
    said = ann.inside("ws", CALL)
    store(ann, TEAMS, shared=True, status=403)
    shared = store(admin, TEAMS, shared=True)
    said += ann.inside("ws", CALL)
    store(ann, "replaced")
    own = store(ann, f" {ANNS}\n")
    said += ann.inside("ws", f"{CALL}; env")
    outsider.post("/v1/run", {"empty": True, "argv": ["sh", "-c", CALL]})
    assert spent(model) == [KEY, TEAMS, ANNS, KEY]

    assert ann.get("/v1/keys") == [own, shared] and own["address"] == model.url
    assert admin.get("/v1/keys") == [shared] and outsider.get("/v1/keys") == []
    ann.call("DELETE", f"/v1/keys/{shared['key_id']}", status=403)
    admin.call("DELETE", f"/v1/keys/{own['key_id']}", status=404)
    outsider.call("DELETE", f"/v1/keys/{shared['key_id']}", status=404)
    said += str([own, shared, admin.get("/v1/audit"), server.log()])
    for secret in ANNS, TEAMS:
        assert secret not in said and not files_holding(secret, user.folder)
    assert (user.state / "master.key").stat().st_mode & 0o777 == 0o600

    admin.call("DELETE", "/v1/users/ann")
    admin.call("DELETE", "/v1/keys/anthropic?shared=true")
    with closing(sqlite3.connect(user.state / "paddock.db")) as database:
        assert not database.execute("SELECT * FROM keys").fetchall()


def test_a_key_that_was_left_in_a_sandbox_serves_nobody_else(user, model):
    del user.env["ANTHROPIC_API_KEY"]
    with Server(user) as server:
        ann, bob, cat = (server.person(name) for name in ("ann", "bob", "cat"))
        store(ann, ANNS)
        bob.new("ws")
        bob.inside("ws", "touch kept; setsid sleep 999 >/dev/null 2>&1 &")
        cat.inside("ws", "pgrep -x sleep")
        ann.inside("ws", f"test -e kept; ! pgrep -x sleep && {CALL}")
        bob.inside("ws", CALL)
        assert spent(model) == [ANNS]

        argv = ["sh", "-c", f"echo ready; read go; {CALL}; echo called; read go; {CALL}"]
        with ann.websocket(f"{W}/exec", argv=argv) as shell:
            assert b"ready" in shell.recv()
            assert "fork" in bob.post(f"{W}/exec", {"argv": ["true"]}, status=409)["detail"]
            shell.send_binary(b"\n")
            while b"called" not in shell.recv():
                continue
            ann.call("DELETE", "/v1/keys/anthropic")
            shell.send_binary(b"\n")
            while "result" not in str(shell.recv()):
                continue
        assert spent(model) == [ANNS]
        user.paddock("exec", "ws", "--", "sh", "-c", CALL, env={"ANTHROPIC_API_KEY": KEY})
        bob.inside("ws", CALL)
        assert spent(model) == [KEY]


def test_nobody_steers_a_turn_that_runs_on_anothers_key(model, server):
    model.key, hold = ANNS, threading.Event()
    model.script["hello"] = [Reply("Hi.", hold=hold)]
    ann, bob = server.person("ann"), server.person("bob")
    store(ann, ANNS)
    ann.new("ws", harness="builtin")
    with ann.open("POST", f"{W}/prompt", {"prompt": "hello"}) as turn:
        until(lambda: model.requests, "the turn's call")
        bob.post(f"{W}/answer", {"text": "yes"}, status=409)
        ann.post(f"{W}/answer", {"text": "yes"}, status=404)
        with pytest.raises(WebSocketBadStatusException, match="409"):
            bob.websocket(f"{W}/attach", terminal="xterm")
        hold.set()
        turn.read()
    bob.stream("POST", f"{W}/prompt", {"prompt": "hello"})
    assert spent(model) == [ANNS, KEY]


def test_a_key_goes_only_to_its_own_address(user, model):
    with ScriptedModel(KEY) as other:
        user.paddock("key", "set", "anthropic", input=b"sk-the-operators-own")
        with Server(user) as server:
            ann, bob = server.person("ann"), server.person("bob")
            store(ann, ANNS, url=other.url, status=403)
            store(ann, ANNS)
            bob.post("/v1/run", {"empty": True, "argv": ["sh", "-c", CALL]})
            assert spent(model) == [KEY]
        user.env["ANTHROPIC_BASE_URL"] = other.url
        with Server(user) as server:
            for token in ann.token, bob.token:
                Client(server, token).post("/v1/run", {"empty": True, "argv": ["sh", "-c", CALL]})
        assert (spent(model), spent(other)) == ([ANNS], [KEY])

        del user.env["ANTHROPIC_API_KEY"]
        user.throwaway(CALL, "--empty")
        user.throwaway(CALL, "--empty", env={"ANTHROPIC_BASE_URL": None})
        user.throwaway(CALL, "--empty", env={"ANTHROPIC_API_KEY": "brought"})
        assert (spent(model), spent(other)) == (["sk-the-operators-own"], ["brought"])


def test_a_sealed_key_opens_only_in_its_own_row(user, model, server):
    ann, bob = server.person("ann"), server.person("bob")
    key = store(ann, ANNS)
    with closing(sqlite3.connect(user.state / "paddock.db", isolation_level=None)) as database:
        database.execute("UPDATE keys SET person_id = ?", [bob.get("/v1/me")["person_id"]])
    refusal = bob.post("/v1/run", {"empty": True, "argv": ["sh", "-c", CALL]}, status=409)
    assert "altered" in refusal["detail"] and not model.requests
    bob.call("DELETE", f"/v1/keys/{key['key_id'][:8]}")

    store(ann, ANNS)
    (user.state / "master.key").unlink()
    assert "master.key" in ann.post("/v1/workspaces/create", {"empty": True}, status=409)["detail"]
    store(ann, ANNS)
    ann.post("/v1/run", {"empty": True, "argv": ["sh", "-c", CALL]})
    assert spent(model) == [ANNS]


def test_a_git_token_is_for_one_person_and_one_repository(user, host, remote, server):
    user.configure(network={"internal": "intranet1.test"})
    library, private = host.repository("library"), host.repository("private")
    remote.commit(
        link("library", "../library.git", library.commit("touch open"))
        + link("private", "../private.git", private.commit("touch secret"))
    )
    ann, bob = server.person("ann", "admin"), server.person("bob")
    store(ann, TOKEN, "git", url=remote.url, shared=True, status=400)
    for url in remote.url, f"{library.url.removesuffix('.git')}/", f"https{private.url[4:]}":
        store(ann, TOKEN, "git", url=url)
    bob.try_origin(403, repo=remote.url)
    assert not host.passwords()
    assert list(ann.left_out(ann.new("ws", repo=remote.url))) == ["private"]
    assert not [path for _, path, password in host.requests if password and "private" in path]
    ann.inside("ws", "test -e library/open; touch a", keep=True)
    assert ann.post(f"{W}/push")["push"]["pushed"]
    assert not files_holding(TOKEN, user.state)

    user.refused("new", "--repo", library.url, env=NO_TOKEN)
    user.paddock("key", "set", "git", library.url, input=TOKEN.encode())
    own = user.new("--repo", library.url, env=NO_TOKEN)
    user.paddock("key", "rm", library.url)
    user.refused("sync", own, env=NO_TOKEN)


def test_the_command_asks_for_the_secret_and_says_what_is_wrong(user):
    process, terminal = user.start_on_terminal("paddock", "key", "set", "openai")
    read_until(terminal, b"not shown")
    os.write(terminal, f"{ANNS}\n".encode())
    assert ANNS.encode() not in read_until(terminal, b"key for https://api.openai.com/v1.")
    assert process.wait() == 0
    os.close(terminal)
    assert re.search(r"openai +no .* https://api.openai.com/v1\n", user.paddock("key", "ls").stdout)
    for arguments, secret, words in [
        (["anthropic", ANNS], "", "stdin"),
        ([ANNS], "x", "anthropic, openai or git"),
        (["anthropic"], "\n", "no secret"),
        (["anthropic"], "two words", "one word"),
        (["anthropic"], "é", "plain ASCII"),
        (["anthropic"], "x" * 5000, "4096"),
        (["anthropic", "ftp://a.test"], "x", "https://HOST"),
        (["git"], "x", "one repository"),
        (["git", "ssh://a.test/app"], "x", "one repository"),
        (["git", f"https://me:{ANNS}@a.test/app"], "x", "no password"),
    ]:
        said = user.refused("key", "set", *arguments, input=secret.encode(), status=2)
        assert words in said and ANNS not in said
    assert "none of the team's" in user.refused("key", "rm", "openai", "--shared")
    user.paddock("key", "rm", "openai")
    assert user.json("key", "ls") == []


def test_backup_and_restore_as_the_manual_has_them(user, model, host, remote):
    backup, restore = block("docs/server.md", "-czf").text, block("docs/server.md", "-xpzf").text
    model.key = ANNS
    model.script = {"first": [write("made.txt", "made\n")], "second": [Reply("Still here.")]}
    user.configure(network={"internal": "intranet1.test"})
    with Server(user) as server:
        ann = server.person("ann", "admin", "team")
        store(ann, ANNS)
        store(ann, TOKEN, "git", url=remote.url)
        ann.new("ws", repo=remote.url, harness="builtin", setup=["touch ~/set"], check=["ls ~/set"])
        ann.stream("POST", f"{W}/prompt", {"prompt": "first"})
        audit = ann.get("/v1/audit")
    user.sh(backup)
    user.sh('chmod -R u+rwX "$PADDOCK_HOME"; rm -r "$PADDOCK_HOME"')
    user.state = user.home / "restored"
    user.env["PADDOCK_HOME"] = str(user.state)
    user.sh(restore)

    assert (user.cwd / "paddock.tgz").stat().st_mode & 0o777 == 0o600
    with Server(user) as server:
        ann = Client(server, ann.token)
        assert ann.get("/v1/audit") == audit
        assert ann.inside("ws", "cat made.txt; git log --format=%s") == "made\ntheirs\n"
        assert "Still here." in str(ann.stream("POST", f"{W}/prompt", {"prompt": "second"}))
        assert "made.txt" in str(model.requests[-1].body)
        assert ann.post(f"{W}/verify")["check"]["result"] == "passed"
        ann.post(f"{W}/push")
    assert remote.git("show", "paddock/ws:made.txt") == "made"
