"""Tokens, roles, teams, links and cookies."""

import json
import re

import pytest
from websocket import WebSocketBadStatusException

from driver import until
from server import Client, frames

pytestmark = pytest.mark.only(files="layers", streams="pass")
ROLES = ["viewer", "member", "admin", "owner"]
W = "/v1/workspaces/ws"
EXAMPLES = {"string": "x", "integer": 1, "number": 1, "array": ["x"], "object": {}, "boolean": True}


def requests_for_every_row(server, named):
    """Yields each row's description, with a request for it that has whatever it requires."""
    for route, methods in server.operator.get("/openapi.json")["paths"].items():
        for method, row in methods.items():
            query = "&".join(
                f"{each['name']}=1"
                for each in row["parameters"]
                if each["required"] and each["in"] == "query"
            )
            content = row.get("requestBody", {}).get("content")
            schema = content["application/json"]["schema"] if content else {"required": []}
            body = {n: EXAMPLES[schema["properties"][n]["type"]] for n in schema["required"]}
            path = re.sub(r"\{(\w+)\}", lambda found: named.get(found[1], "ours"), route)
            yield row | {"route": route}, (method.upper(), f"{path}?{query}", body or None)


def test_every_row_refuses_no_token_too_low_a_role_and_another_team(user, server):
    people = {role: server.person(f"our-{role}", role, "ours") for role in ROLES}
    outsider = server.person("outsider", "owner", "theirs")
    workspace = people["member"].new("our-workspace")
    token = people["member"].post("/v1/tokens", {"label": "our-label"})["token_id"]
    saved = {"name": "our-project", "remote": "https://site1.test/app.git"}
    shared = {"kind": "anthropic", "secret": "made-up", "shared": True}
    named = {
        "workspace": workspace,
        "user": "our-member",
        "token": token,
        "project": people["owner"].post("/v1/projects", saved)["project_id"],
        "key": people["owner"].post("/v1/keys", shared)["key_id"],
        "host": people["owner"].post("/v1/hosts", {"host": "our-host.test"})["host"],
    }
    before = people["owner"].get(f"/v1/workspaces/{workspace}")

    rows = list(requests_for_every_row(server, named))
    assert len(rows) > 50
    for row, request in rows:
        assert server.stranger.send(*request).status == 401, row
        assert Client(server, "pdk_wrong").send(*request).status in (401, 429), row
        least = row["x-least-role"]
        for role in ROLES[: ROLES.index(least)] if least in ROLES else ROLES:
            assert people[role].send(*request).status == 403, (role, row)
        if "{" in row["route"] and row["operationId"] != "image.import":
            answer = outsider.send(*request)
            assert answer.status == (403 if least == "operator" else 404), (row, answer)
        elif request[0] == "GET":
            with outsider.open(*request) as response:
                is_endless = row["operationId"] == "workspace.watch"
                seen = str(next(frames(response)) if is_endless else response.read())
            assert not [word for word in ("our-", *named.values()) if word in seen], row
        if '"team"' in json.dumps(row):
            method, path, body = request
            assert outsider.send(method, f"{path}&team=ours", body).status == 403, row

    after = people["owner"].get(f"/v1/workspaces/{workspace}")
    assert before | {"usage": None} == after | {"usage": None}
    counts = [len(people["owner"].get(f"/v1/{each}")) for each in ("users", "projects", "keys")]
    assert counts == [len(ROLES), 1, 1]
    for client, status in (server.stranger, 401), (people["viewer"], 403), (outsider, 404):
        with pytest.raises(WebSocketBadStatusException) as refusal:
            client.websocket(f"/v1/workspaces/{workspace}/exec", argv="true")
        assert refusal.value.status_code == status


def test_a_token_is_stored_hashed_and_revoking_it_ends_its_streams(user, server):
    user.paddock("user", "add", "dev")
    token = user.paddock("token", "create", "--user", "dev", "--label", "ci").stdout.strip()
    client = Client(server, token)
    assert Client(server, **{"X-API-Key": token}).get("/v1/me")["user"] == "dev"
    assert not [f for f in user.state.glob("paddock.db*") if token[4:].encode() in f.read_bytes()]
    assert re.search(r"dev +api +\d{4}-.* ci\n", user.paddock("token", "ls").stdout)
    client.new("ws")
    with client.open("GET", f"{W}/events?follow=true") as events:
        user.paddock("token", "revoke", token)
        until(lambda: not events.fp.read1(), "the stream to end")
    client.get("/v1/me", status=401)
    limited = Client(server, user.paddock("token", "create", "--expires", "600").stdout.strip())
    for path in "/v1/tokens", "/v1/links":
        limited.post(path, status=403)
    brief = Client(server, user.paddock("token", "create", "--expires", "1").stdout.strip())
    until(lambda: brief.send("GET", "/v1/me").status != 200, "the token to expire")


def test_nobody_rises_or_stands_for_somebody_else(server):
    owner, admin, member = (server.person(role, role, "team") for role in reversed(ROLES[1:]))
    admin.post("/v1/users", {"user": "boss", "role": "owner"}, status=403)
    admin.post("/v1/users", {"user": "root", "role": "operator"}, status=400)
    admin.call("PATCH", "/v1/users/admin", {"role": "owner"}, 403)
    admin.call("DELETE", "/v1/users/owner", status=403)
    owner.call("DELETE", "/v1/users/owner", status=403)
    for client in owner, admin:
        client.post("/v1/tokens", {"user": "member"}, status=403)
        client.post("/v1/links", {"user": "member"}, status=403)
    member.call("DELETE", f"/v1/tokens/{admin.token}", status=404)
    server.person("second", "owner").call("DELETE", "/v1/users/local", status=403)

    kept = admin.post("/v1/users", {"user": "invited"})["link"].removeprefix(server.url)
    owner.call("PATCH", "/v1/users/invited", {"role": "owner"})
    assert server.stranger.send("POST", kept).status == 401
    admin.call("PATCH", "/v1/users/member", {"role": "viewer"})
    member.post("/v1/run", {"empty": True, "argv": ["true"]}, status=403)
    admin.call("DELETE", "/v1/users/member")
    member.get("/v1/me", status=401)


def test_an_invitation_signs_in_once_and_only_when_its_button_is_pressed(user, server):
    link = user.paddock("user", "add", "dev@paddock.invalid", "--role", "viewer").stdout.strip()
    path = link.removeprefix(server.url)
    for _ in range(2):
        assert b"<form method=post>" in server.stranger.send("GET", path).body
    Client(server, path.split("/")[-1]).get("/v1/me", status=401)
    assert server.stranger.send("POST", path, headers={"Origin": "http://evil.test"}).status == 403
    answer = server.stranger.send("POST", path, headers={"Origin": server.url})
    cookie = answer.headers["set-cookie"]
    assert answer.status == 303 and "HttpOnly" in cookie and "SameSite=Lax" in cookie
    browser = Client(server, Cookie=f"other=1; {cookie.split(';')[0]}")
    assert browser.send("GET", "/").status == 200
    assert server.stranger.send("POST", path).status == 401
    browser.call("DELETE", "/v1/tokens/current", headers={"Origin": server.url})
    assert browser.send("GET", "/").status == 401


def test_a_cookie_works_only_from_the_servers_own_pages(server):
    server.operator.new("ws")
    browser = server.browser(server.person("dev"))
    browser.get(W, headers={"Sec-Fetch-Site": "same-origin"})
    browser.post(f"{W}/pause", headers={"Origin": server.url})
    browser.post(f"{W}/resume", status=403)
    browser.get(W, headers={"Sec-Fetch-Site": "same-site"}, status=403)
    rebound = {"Host": f"evil.test:{server.port}", "Origin": f"http://evil.test:{server.port}"}
    browser.post(f"{W}/resume", headers=rebound, status=403)
    for origin in "http://127.0.0.1:1", "null", f"http://app.localhost:{server.port}", None:
        if origin:
            browser.get(W, headers={"Origin": origin}, status=403)
        with pytest.raises(WebSocketBadStatusException, match="403"):
            browser.websocket(f"{W}/exec", origin=origin, argv="true")
    assert server.operator.get(W)["state"] == "paused"
    with browser.websocket(f"{W}/exec", origin=server.url, argv="true") as ws:
        assert json.loads(ws.recv())["result"]["exit_status"] == 0


def test_wrong_guesses_are_slowed_but_lock_nobody_out(server):
    statuses = [server.stranger.send("POST", f"/signin/{n}").status for n in range(41)]
    # The count begins again each minute, which may fall among these.
    assert statuses[:20] == [401] * 20 and 429 in statuses
    assert server.operator.get("/v1/me")["role"] == "operator"


def test_the_commands_say_what_is_wrong(user):
    assert "operator" in user.paddock("user").stdout
    assert "viewer, member" in user.refused("user", "add", "x", "--role", "boss", status=2)
    assert "letters" in user.refused("user", "add", "a\x1b[2Jb", status=2)
    assert "paddock user ls" in user.refused("token", "create", "--user", "nobody")
    assert "usage: paddock token revoke" in user.refused("token", "revoke", status=2)
    assert "ls or add" in user.refused("team", "rm", status=2)
    user.paddock("team", "add", "research")
    user.paddock("user", "add", "lead", "--role", "owner", "--team", "research")
    assert "already" in user.refused("user", "add", "LEAD", "--team", "research")
    assert re.search(r"research +1\n", user.paddock("team", "ls").stdout)
    assert [each["user"] for each in user.json("user", "ls")] == ["local"]
