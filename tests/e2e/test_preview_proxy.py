"""Previews on a server: who gets in, and what passes between a browser and an app."""

import contextlib
import hashlib
import http.client
import json
import random
import select
import threading
from urllib.parse import quote, urlsplit

import pytest
from websocket import WebSocketBadStatusException

from driver import until
from previews import APP, Tab, enter, start
from server import Client, Server

pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces/ws"


@pytest.fixture
def dev(server):
    client = server.person("dev")
    client.new("ws")
    return client


@pytest.fixture
def tab(dev):
    return enter(start(dev)["link"], dev)


def raw(*lines, body=""):
    return "/raw?" + quote("\r\n".join([*lines, "", body]))


def test_a_link_works_once_and_only_for_the_person_who_asked(user, server, dev):
    mate, outsider = server.person("mate", "owner"), server.person("outsider", "owner", "theirs")
    link = start(dev)["link"]
    path = urlsplit(link).path
    assert link.startswith(f"{server.url}/preview/")
    assert server.stranger.send("GET", path).status == 401
    for other in mate, outsider, server.operator, server.browser(mate):
        assert other.send("GET", path).status == 403
    mate.post(f"{W}/preview/link", status=404)
    mate.get(f"{W}/preview", status=404)

    browser = server.browser(dev)
    tab = enter(link, browser)
    assert "the app" in tab.get("/")
    assert tab.cookie.endswith("; Path=/; Max-Age=1800; HttpOnly; SameSite=Lax")
    assert browser.send("GET", path).status == tab.send(tab.where.path).status == 403

    # No key is good in another's place, and no token is good here.
    fresh = dev.post(f"{W}/preview/link")["link"].rpartition("/")[2]
    stranger = Tab(tab.origin)
    assert stranger.send(f"/.paddock/enter/{fresh}").status == 403
    assert stranger.send("/", {"Cookie": f"paddock_preview={fresh}"}).status == 401
    for route in "/v1/me", "/healthz":
        assert stranger.send(route, dev.headers | browser.headers).status == 401
        assert b"Nothing matches" in tab.send(route, dev.headers).body
    assert Client(server, **tab.headers).send("GET", "/v1/me").status == 401

    public = json.dumps([user.events("ws"), mate.get("/v1/previews"), server.log()])
    assert tab.where.hostname[:20] in public
    assert not [key for key in (link, fresh, tab.where.path) if key[-40:] in public]
    assert outsider.get("/v1/previews") == []
    assert "preview" in [line.get("route") for line in server.log()]


def test_only_the_local_command_line_gets_a_link_that_signs_in(user, server, dev):
    assert start(server.operator)["link"].startswith(f"{server.url}/preview/")
    tab = enter(user.paddock("preview", "ws", "--link").stdout.strip())
    assert tab.where.port == server.port and "the app" in tab.get("/")


@pytest.mark.concurrent
def test_two_people_both_have_port_3000_and_a_preview_ends_with_its_person(user, server, dev, tab):
    mate = server.person("mate")
    mate.inside("ws", "echo later > note", keep=True)
    theirs = enter(start(mate)["link"], mate)
    assert [each["port"] for each in dev.get("/v1/previews")] == [3000, 3000]
    assert (tab.get("/file?note"), theirs.get("/file?note")) == ("missing", "later\n")
    assert theirs.send("/", tab.headers).status == 401

    mate.call("DELETE", f"{W}/preview?user=dev", status=403)
    user.paddock("user", "rm", "mate")
    assert theirs.send("/").status == 404 and "the app" in tab.get("/")
    user.paddock("preview", "ws", "--stop", "--user", "dev")
    dev.post(f"{W}/preview", {"argv": APP})
    server.operator.call("PATCH", "/v1/users/dev", {"role": "viewer"})
    start(server.operator)
    server.operator.post(f"{W}/stop")
    reasons = [each["reason"] for each in user.notes("ws", "preview.ended")]
    assert reasons == ["person", "stopped", "person", "workspace"]


def test_revoking_the_token_that_opened_it_shuts_its_browser_out(user, dev, tab):
    with tab.websocket() as live:
        live.recv()
        user.paddock("token", "revoke", dev.token)
        assert live.sock.recv(1) == b""
    assert tab.send("/").status == 401


def test_the_app_sees_localhost_and_nothing_of_paddocks(server, dev, tab):
    cookies = f"a=1; {tab.headers['Cookie']}; {server.browser(dev).headers['Cookie']}; b=2"
    ours = {"Cookie": cookies, "X-API-Key": dev.token, "X-Forwarded-Host": "x", **dev.headers}
    page = {"Origin": tab.origin, "Referer": f"{tab.origin}/page?q"}
    assert json.loads(tab.get("/headers", ours | page)) == {
        "host": "localhost:3000",
        "origin": "http://localhost:3000",
        "referer": "http://localhost:3000/page?q",
        "cookie": "a=1; b=2",
        "accept-encoding": "identity",
        "connection": "close",
    }
    own = {"Authorization": "Bearer apps-own", "Referer": f"{tab.origin}0/"}
    seen = json.loads(tab.get("/headers", own))
    assert seen["authorization"] == "Bearer apps-own" and not {"cookie", "referer"} & seen.keys()

    for foreign in server.url, "http://localhost:3000", f"{tab.origin}.evil.test", "null":
        assert tab.send("/headers", {"Origin": foreign}, "POST").status == 403
        with pytest.raises(WebSocketBadStatusException, match="403"):
            tab.websocket(foreign)
    tab.get("/headers", {"Origin": "null", "Sec-Fetch-Site": "same-origin"}, "POST")
    assert b"service worker" in tab.send("/", {"Service-Worker": "script"}).body
    with tab.websocket() as live:
        assert live.recv() == "localhost:3000 http://localhost:3000 None"
        live.send("there and back")
        assert live.recv() == "there and back"


def test_redirects_and_cookies_stay_with_the_previews_origin(tab):
    for given, expected in [
        ("http://localhost:3000/next?a=b", f"{tab.origin}/next?a=b"),
        ("http://[::1]:3000", tab.origin),
        ("/relative", "/relative"),
        ("http://localhost:30001/", "http://localhost:30001/"),
        (
            "https://id.test/?to=http://localhost:3000/",
            "https://id.test/?to=http://localhost:3000/",
        ),
    ]:
        answer = tab.send(raw("HTTP/1.1 302 Found", f"Location: {given}"))
        assert (answer.status, answer.headers["location"]) == (302, expected)
    cookies = [
        "a=1; DOMAIN = localhost; HttpOnly",
        "b=2",
        "paddock_session=x",
        "=paddock_preview=x",
    ]
    reaching = ['Clear-Site-Data: "*"', "X-Accel-Redirect: /inner", "Service-Worker-Allowed: /"]
    headers = tab.send(
        raw("HTTP/1.1 200", *(f"Set-Cookie: {c}" for c in cookies), *reaching)
    ).headers
    assert headers.get_all("set-cookie") == ["a=1; HttpOnly", "b=2"]
    assert not [line for line in reaching if line.split(":")[0] in headers]


@pytest.mark.concurrent
def test_bodies_stream_both_ways(tab):
    with tab.open("/events") as events:
        assert events.readline() == b"data: 1\n"
        tab.get("/go")
        assert events.read() == b"\ndata: 2\n\n"

    large = random.Random(1).randbytes(20 << 20)
    for body in large, iter([large[:5], large[5:]]):
        assert tab.get("/digest", method="POST", body=body) == hashlib.sha256(large).hexdigest()

    # This app reads no more than it has been able to send back.
    with tab.dial() as duplex:
        request = tab.head_of("POST", "/echo", f"Content-Length: {len(large)}") + large
        sender = threading.Thread(target=duplex.sendall, args=[request])
        sender.start()
        response = http.client.HTTPResponse(duplex)
        response.begin()
        assert response.read() == large
        sender.join()

    with tab.dial() as early:
        early.sendall(tab.head_of("POST", "/absent", f"Content-Length: {1 << 30}"))
        until(lambda: early.send(bytes(4096)) and select.select([early], [], [], 0)[0])
        assert early.recv(12) == b"HTTP/1.1 404"


def test_a_hostile_answer_is_refused_or_cut_and_is_never_two(server, tab):
    ok = "HTTP/1.1 200 OK"
    for path in [
        "/flood",
        "/raw?",
        raw("SSH-2.0"),
        raw(ok, "Content-Length: 1", "Content-Length: 2"),
        raw(ok, "Transfer-Encoding: gzip"),
        raw(ok, "A: b\rSet-Cookie: paddock_session=x"),
        raw("HTTP/1.1 101 Unasked"),
    ]:
        assert tab.send(path).status == 502, path
    for cut in raw(ok, "Content-Length: 9", body="half"), raw(ok, "Transfer-Encoding: chunked"):
        with pytest.raises(http.client.IncompleteRead):
            tab.send(cut)
    assert tab.send("/", method="HEAD").headers["content-length"] == "16"

    # As from a proxy, which uses one connection for both hosts.
    with tab.dial() as shared:
        twice = raw(ok, "Content-Length: 3", body=f"one{ok}\r\nContent-Length: 3\r\n\r\ntwo")
        health = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
        shared.sendall(health + tab.head_of("GET", twice) + health)
        everything = shared.makefile("rb").read()
    assert everything.count(b"HTTP/1.1") == 2 and everything.endswith(b"\r\n\r\none")


@pytest.mark.concurrent
def test_open_requests_are_limited_given_back_and_ended_by_a_stop(user, server, dev, tab):
    with contextlib.ExitStack() as held:
        for _ in range(256):
            held.enter_context(tab.open("/events"))
        assert b"256 requests open" in tab.send("/").body
    until(lambda: tab.send("/").status == 200, "the places to be given back")
    with tab.websocket() as live, tab.open("/events"):
        live.recv()
        server.stop()
        assert live.sock.recv(1) == b""
    assert [each["state"] for each in user.json("preview", "--list")] == ["ready"]


def test_a_server_with_tls_needs_a_domain_and_none_of_its_links_signs_in(user):
    with Server(user, "--behind-proxy", "--url", "https://paddock.test") as server:
        server.operator.new("ws")
        made = start(server.operator)
        assert made["link"] is None and "--forward" in made["link_error"]
        assert "the app" in enter(user.paddock("preview", "ws", "--link").stdout.strip()).get("/")

    user.configure(server={"preview_domain": "*.previews.test"})
    assert "preview_domain" in user.refused("serve", "--port", "0", status=2)
    user.configure(server={"preview_domain": "Previews.test"})
    with Server(user, "--behind-proxy", "--url", "https://paddock.test") as server:
        link = user.paddock("preview", "ws", "--link").stdout.strip()
        assert link.startswith("https://paddock.test/preview/")
        there = urlsplit(server.operator.send("GET", urlsplit(link).path).headers["location"])
        assert (there.scheme, there.netloc) == ("https", f"{made['preview_id']}.previews.test")
        proxy = Client(server, Host=there.netloc, Origin=f"https://{there.netloc}")
        cookie = proxy.send("GET", there.path).headers["set-cookie"]
        assert cookie.startswith("__Host-paddock_preview=") and cookie.endswith("; Secure")
        seen = proxy.get("/headers", headers={"Cookie": cookie.split(";")[0]})
        assert seen["origin"] == "http://localhost:3000" and "cookie" not in seen


@pytest.mark.concurrent
def test_it_passes_through_the_servers_own_tls(user, site, authority):
    user.configure(server={"preview_domain": "previews.test"})
    user.write("site.key", authority.key.read_bytes(), "600")
    tls = ["--host", site.name, "--certificate", authority.server, "--key", "site.key"]
    with Server(user, *tls, authority=authority.certificate) as server:
        server.operator.new("ws")
        tab = enter(start(server.operator)["link"], server.operator)
        body = bytes(3 << 20)
        assert tab.get("/digest", method="POST", body=body) == hashlib.sha256(body).hexdigest()
        with tab.websocket() as live:
            assert live.recv() == "localhost:3000 http://localhost:3000 None"
            server.stop()


def test_the_projects_failures_are_not_the_servers(dev):
    dev.post(f"{W}/preview", status=404)
    dev.post(f"{W}/preview", {"argv": ["false"]}, status=409)
    dev.call(
        "PUT", f"{W}/environment", {"setup": ["echo no such package; false"], "check": ["true"]}
    )
    dev.post(f"{W}/environment/approve")
    assert "no such package" in dev.post(f"{W}/preview", {"argv": APP}, status=409)["detail"]


def test_a_websocket_of_the_api_carries_a_connection(dev):
    start(dev)
    with dev.websocket(f"{W}/preview/connection") as carrier:
        carrier.send_binary(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        answer = b""
        while isinstance(message := carrier.recv(), bytes):
            answer += message[1:]
    assert answer.endswith(b"<h1>the app</h1>") and json.loads(message) == {"result": {}}
