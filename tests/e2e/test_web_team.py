"""The team's pages, and getting into the app."""

import json
import signal

import pytest

from driver import KEY, PATIENCE, read_until, until
from server import Client
from web import Tab

pytestmark = pytest.mark.only(files="layers", streams="pass")


def test_an_owner_runs_the_team(model, server, web):
    lead = server.person("lead", "owner", team="acme")
    tab = web.sign_in(lead, "/team")
    tab.press("Invite")
    tab.fill("Name or email address", "no spaces")
    tab.excuse("400")
    tab.press("Make the invitation")
    tab.see("must be up to 64 letters", "dialog")
    tab.fill("Name or email address", "dev@paddock.invalid")
    tab.confirm("Make the invitation")
    tab.see("invited")
    tab.look("members")
    path = tab.texts(".secret code")[0].removeprefix(server.url)
    joined = server.stranger.post(path, headers={"Accept": "application/json"})
    dev = Client(server, joined["token"])
    tab.press("Change role of dev@paddock.invalid")
    tab.choose("Role", "viewer")
    tab.confirm("Change")
    assert dev.get("/v1/me")["role"] == "viewer"
    tab.press("Remove dev@paddock.invalid")
    tab.confirm("Remove")
    dev.get("/v1/me", status=401)

    tab.follow("Tokens")
    tab.press("New token")
    tab.fill("What it is for", "Nightly job")
    tab.confirm("Make it")
    tab.see("Nightly job")
    tab.look("tokens")
    job = Client(server, tab.texts(".secret code")[0])
    assert job.get("/v1/me")["user"] == "lead"
    tab.run("await tab.getByRole('row', {name: 'Nightly job'}).getByRole('button').click()")
    tab.confirm("Revoke")
    job.get("/v1/me", status=401)

    tab.follow("Keys")
    tab.press("Add a key")
    tab.fill("Secret", f" {KEY} ")
    tab.press("For all the team, and not for me alone", "checkbox")
    tab.confirm("Store it")
    tab.see("The team’s", "table")
    assert KEY not in tab.run("return tab.content()")
    tab.look("keys")

    tab.follow("Hosts")
    tab.fill("Host, for all the team", "https://Docs.Example.test/page")
    tab.keys("Enter")
    tab.see("docs.example.test", "table")
    tab.look("hosts")
    tab.press("Remove docs.example.test")
    tab.see("The team has added none.")

    model.output_tokens = 9000
    lead.stream("POST", "/v1/tasks", {"name": "ws", "harness": "builtin", "prompt": "Hi"})
    used = lead.get("/v1/usage?by=day")["rows"][0]["credits"]
    tab.follow("Credits")
    tab.see(f"{used:.2f} credits in all")
    assert (tab.count(".bars > div"), tab.count(".bars > div > div")) == (30, 1)
    tab.press("Set the balance")
    tab.fill("Credits", "50")
    tab.confirm("Set it")
    tab.see("50.00")
    tab.look("credits")

    tab.follow("Audit")
    tab.see("credits set")
    tab.look("audit")
    tab.choose("Entries about", "host")
    tab.miss("credits set")
    tab.see("host added")
    assert tab.texts("tbody strong") == ["host removed", "host added"]

    tab.press("Theme: system. Change to dark")
    tab.reload()
    tab.see("host added")
    assert tab.run("return tab.evaluate('getComputedStyle(document.body).colorScheme')") == "dark"
    tab.press("Sign out")
    tab.press("Sign out")
    tab.see("You are signed out")
    tab.excuse("401")
    tab.reload()
    tab.see("Sign in to Paddock")


def test_open_serves_and_signs_in_without_a_click(user, repo, web):
    user.new("--name", "ws")
    user.write("../browser", '#!/bin/sh\necho "$1" >> ~/opened\n', "755")
    user.env["BROWSER"] = str(user.home / "browser")
    first = user.start("paddock", "open", "--port", "0")
    link = read_until(first.stdout.fileno(), b"\n").decode().strip()
    opened = user.home / "opened"
    until(lambda: opened.exists() and opened.read_text() == f"{link}\n")
    origin = link.split("/signin/")[0]
    tab = Tab(web, "operator", origin)
    web.tabs.append(tab)
    tab.open(link.removeprefix(origin))
    tab.see("ws", "table")

    again = json.loads(user.paddock("open", "ws", "--json").stdout)["link"]
    tab.open(again.removeprefix(origin))
    tab.see("No message yet")
    assert tab.run("return tab.url()") == f"{origin}/w/ws"
    assert "no workspace" in user.refused("open", "other")

    first.send_signal(signal.SIGINT)
    tab.excuse("net::ERR_|503")
    assert first.wait(PATIENCE) == 0
    assert b'"route"' not in first.stderr.read()
