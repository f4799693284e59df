"""Messages, and the cards that wait for a person."""

import json
import threading

import pytest

from driver import until
from scripted_model import Reply, ask, bash, write
from server import Server

pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces/ws"


@pytest.fixture
def dev(model, server):
    return server.person("dev", "admin", team="acme")


def prompts(client):
    events = (frame["data"] for frame in client.stream("GET", f"{W}/history?limit=9999"))
    return [e["message"]["content"][0]["text"] for e in events if e["type"] == "user.prompt"]


def test_permissions_and_questions_are_cards(model, dev, web):
    model.script["Begin"] = [
        bash("touch first"),
        bash("touch second"),
        ask("Which colour?", "Red", "Blue"),
        Reply("All answered."),
    ]
    tab = web.sign_in(dev, "/new")
    tab.choose("Agent", "claude-code")
    tab.fill("Model", "claude-haiku-4-5")
    tab.fill("Name", "ws")
    tab.fill("Message", "Begin")
    tab.press("The agent asks before each command and edit", "checkbox")
    tab.press("Start")
    tab.see("touch first", ".asking")
    tab.look("permission")
    tab.press("Allow")
    tab.see("touch second", ".asking")
    tab.press("Deny, and say why…")
    tab.fill("What the agent should know", "one is enough")
    tab.confirm("Deny")
    tab.see("Which colour?", ".asking")
    tab.look("question")
    tab.press("Blue Choose Blue")
    tab.see("All answered.")
    tab.see("1 change kept")
    told = json.dumps(model.requests[-1].body)
    assert "one is enough" in told and "claude-haiku-4-5" in told
    assert tab.texts(".note strong") == ["Blue"] and tab.count(".asking") == 0
    assert [each["path"] for each in dev.get(W)["draft"]["files"]] == ["first"]


def test_a_doubt_a_host_and_a_budget_are_cards(user, model, site, web):
    fetch = f"curl -sS https://{site.name}/"
    model.script["Begin"] = [bash(fetch), write("/workspace/wrong", ""), Reply("Done.")]
    model.script["Paddock's check failed"] = [write("/workspace/right", ""), Reply("Corrected.")]
    model.decide("suspect_test", "It asks for a file that the task never names.")
    with web.server() as server:
        dev = server.person("dev", "admin", team="acme")
        dev.new("ws", harness="builtin", check=["test -e right"], budget=5)
        tab = web.sign_in(dev, "/w/ws")
        tab.say("Begin")
        tab.see("a file that the task never names", ".asking")
        tab.see("Has a question", ".identity")
        tab.look("decision")
        tab.press(f"Allow {site.name}")
        tab.see(f"{site.name} is now allowed")
        assert dev.inside("ws", fetch) == "hello\n"
        tab.press("Correct the test")
        tab.see("Passed", ".identity")

        dev.inside("ws", "touch more", keep=True)
        tab.see("Stale", ".identity")
        tab.see("It passed then, and proves nothing now.")
        tab.see("has not been checked")
        assert tab.count(".passed") == 0
        tab.look("stale")

        dev.send("POST", f"{W}/prompt", {"prompt": "More", "budget": 0.0001})
        tab.see("too small for another round", ".asking")
        tab.excuse("402")
        tab.say("Go on")
        tab.see("Not sent")
        tab.look("budget")
        tab.fill("Dollars to add", "3")
        tab.press("Extend budget")
        tab.miss("too small for another round")
        tab.press("Send again")
        until(lambda: prompts(dev)[-1] == "Go on")
        tab.miss("Not sent")


def test_the_queue_and_a_failed_start(user, model, web):
    user.configure(room={"person": 1})
    hold = threading.Event()
    model.script["Stay"] = [bash("true"), Reply("Staying.", hold=hold)]
    with web.server() as server:
        dev = server.person("dev", team="acme")
        dev.new("busy", harness="builtin")
        tab = web.sign_in(dev, "/w/busy")
        tab.say("Stay")
        tab.see("Staying.")
        dev.post("/v1/workspaces/create", {"name": "ws", "harness": "builtin"})
        tab.open("/w/ws")
        tab.say("Hello")
        tab.see("Number 1 in the queue", ".card")
        tab.look("queue")
        tab.open("/")
        tab.see("Number 1 in the queue")
        hold.set()
        until(lambda: prompts(dev) == ["Hello"])

        dev.post("/v1/workspaces/create", {"name": "bad", "setup": ["echo no such tool; false"]})
        tab.see("Could not start")
        tab.look("board")
        tab.fill("Find a workspace", "hello")
        tab.await_count("tbody tr", 1)
        tab.open("/w/bad")
        tab.see("The workspace could not start")
        tab.look("start-failed")
        tab.press("More actions")
        tab.press("Delete…")
        tab.press("Delete")
        tab.see("busy")
        assert tab.count("tbody tr") == 2
        tab.excuse("404")
        tab.open("/w/bad")
        tab.see("There is no workspace called bad")
        tab.look("not-found")


def test_the_composer(user, model, dev, web):
    hold = threading.Event()
    model.script["Read this"] = [bash("cat $(find ~ -name notes.txt)"), Reply("Read.")]
    model.script["Ramble"] = [Reply("On and on.", hold=hold)]
    model.script["Elsewhere"] = [Reply("A fresh start.")]
    dev.new("ws", harness="builtin", check=["echo rehearsed"])
    tab = web.sign_in(dev, "/w/ws")

    user.write("notes.txt", "the quince is ripe\n")
    tab.run(f"await tab.locator('[type=file]').setInputFiles('{user.cwd}/notes.txt')")
    tab.see("notes.txt")
    tab.fill("Message", "Read this")
    tab.reload()
    tab.see("notes.txt", ".composer")
    tab.run("await tab.getByLabel('Message').press('Enter')")
    tab.see("Read.")
    assert tab.count(".output") == 0
    tab.run("await tab.getByText('Bash').click()")
    tab.see("the quince is ripe")

    tab.fill("Message", "/")
    tab.await_count("[role=option]", 4)
    tab.look("completion")
    tab.keys("ArrowDown", "ArrowDown", "Tab", "Enter")
    tab.see("Passed", ".check")
    tab.fill("Message", "/t")
    tab.keys("Enter")
    tab.see("which proves nothing")
    tab.say("/env")
    tab.see("echo rehearsed", ".pairs")

    tab.say("Ramble")
    tab.see("On and on.")
    tab.say("After that")
    tab.see("dev · Queued")
    tab.follow("New session")
    tab.see("A new session")
    tab.say("Elsewhere")
    tab.see("A fresh start.")
    assert "On and on." not in tab.texts(".flow")[0]
    tab.look("sessions")
    tab.run("await tab.locator('.sessions a').first().click()")
    tab.press("Stop")
    tab.see("Stopped")
    tab.see("Never sent")
    assert prompts(dev) == ["Read this", "/verify", "/test", "/env", "Ramble", "Elsewhere"]
    tab.await_count(".composer textarea:focus", 1)
    tab.press("Send its text again")
    until(lambda: prompts(dev)[-1] == "After that" and not dev.get(W)["working"])

    tab.press("More actions")
    tab.press("Fork…")
    tab.press("Fork")
    tab.see("This session goes on from before the fork")
    tab.follow("Read what was said there")
    tab.see("On and on.")


def test_a_reload_or_a_lost_connection_loses_and_repeats_nothing(user, model, web):
    hold = threading.Event()
    model.script["One"] = [Reply("Before the cut.", "Bash", {"command": "true"}, hold=hold)]
    model.script["One"].append(Reply("After the cut."))
    with Server(user) as server:
        dev = server.person("dev")
        dev.new("ws", harness="builtin")
        tab = web.sign_in(dev, "/w/ws")
        tab.excuse("net::ERR_|503")
        tab.say("One")
        tab.see("Before the cut.")
        tab.reload()
        tab.see("Before the cut.")
    tab.see("The connection is lost")
    tab.say("Two")
    tab.see("Sending…")
    tab.look("cut-off")
    hold.set()
    with Server(user, "--port", str(server.port)):
        tab.see("Turn 2")
        tab.miss("The connection is lost")

        # The server takes it, and the page is told only that the request failed.
        lose = "(route) => route.fetch().then(() => route.abort())"
        tab.run(f"await tab.route('**/prompt', {lose}, {{times: 1}})")
        tab.say("Three")
        tab.see("Turn 3")

        # The page is reloaded before the server has it.
        tab.run("await tab.route('**/prompt', () => (tab.isHeld = true), {times: 1})")
        tab.say("Four")
        until(lambda: tab.run("return tab.isHeld"))
        tab.reload()
        tab.see("Turn 4")
        tab.await_count(".pending", 0)
        assert prompts(dev) == tab.texts(".bubble .verbatim") == ["One", "Two", "Three", "Four"]
        assert tab.texts(".markdown")[:2] == ["Before the cut.", "After the cut."]

        tab.excuse("401")
        session = next(each for each in dev.get("/v1/tokens") if each["kind"] == "session")
        dev.call("DELETE", f"/v1/tokens/{session['token_id']}")
        tab.see("You are signed out")
        tab.look("signed-out")


HOSTILE = """<script>window.hacked = 1</script> <img src="/v1/me" onerror="window.hacked = 1">
<style>body { display: none }</style> <a href="javascript:window.hacked = 1">raw</a>

![a remote picture](http://elsewhere.test/leak.png) ![a local one](/v1/me) ![data](data:image/png;base64,AA==)
[a script](javascript:window.hacked=1) [the API](/v1/tokens) [the docs](https://example.test/docs)

```html
<img src=x onerror="window.hacked = 1">
```

## A heading

| Name | Value |
|---|--:|
| `a` | 1 |

- [x] done
1. first
"""


def test_text_stays_text(model, dev, web):
    name = '<img src=x onerror=alert(1)> "é".html'
    model.script["<b>Go</b>"] = [
        write(f"/workspace/{name}", "<script>window.hacked = 1</script>\nif (admin\u202e) {}\n"),
        bash(r"printf '\033]0;title\a\033[31m<i>red</i>\033[0m\n10%%\r100%%\n'"),
        Reply(HOSTILE),
    ]
    dev.new("ws", harness="builtin")
    tab = web.sign_in(dev, "/w/ws")
    tab.say("<b>Go</b>")
    tab.see("Turn 1")
    tab.see("<script>window.hacked = 1</script>")
    tab.see("[Image: a remote picture]")
    tab.run("await tab.getByText('Bash').click()")
    tab.see("<i>red</i>", ".ansi-red")
    assert tab.texts(".output")[0].startswith("<i>red</i>\n100%")
    links = tab.run(
        "return tab.locator('.markdown a').evaluateAll((all) => all.map((a) => a.href))"
    )
    assert links == ["http://elsewhere.test/leak.png", "https://example.test/docs"]
    assert (tab.texts(".markdown h3"), tab.texts(".markdown td")) == (["A heading"], ["a", "1"])
    tab.look("markdown")
    for view, sign in (
        ("Changes", "if (admin‹U+202E›)"),
        ("Terminal", "printf"),
        ("Workspaces", "<b>Go"),
    ):
        assert tab.count("main :is(img, script, style, b, i)") == 0
        tab.follow(view)
        tab.see(sign)
        if view == "Changes":
            assert tab.texts(".file-head code") == [name]
    assert tab.run("return tab.evaluate('window.hacked')") is None

    # And if markup did get in, the page's policy would stop it.
    tab.excuse("Content Security Policy|TrustedHTML")
    assert "TrustedHTML" in tab.run(
        "return tab.evaluate(() => { document.body.innerHTML = '<p>' }).catch(String)"
    )
    blocked = """new Promise((done) => {
        addEventListener("securitypolicyviolation", (e) => e.blockedURI.includes("/v1") && done(e.effectiveDirective));
        new Image().src = "/v1/me" })"""
    assert tab.run(f"return tab.evaluate(() => {blocked})") == "img-src"


def test_ten_thousand_events_draw_only_what_is_near(user, model, dev, web):
    model.script["Go"] = [Reply("word " * 50, "Read", {"file_path": f"{n}"}) for n in range(50)]
    dev.new("ws", harness="builtin")
    for _ in range(4):
        dev.stream("POST", f"{W}/prompt", {"prompt": "Go"})
    assert dev.get(W)["last_event"] > 10_000
    tab = web.sign_in(dev, "/w/ws")
    tab.see("Turn 4")
    assert tab.count("main *") < 2000
    at_end = "(box) => box.scrollHeight - box.scrollTop - box.clientHeight < 2"
    assert tab.run(f"return tab.locator('.scroller').evaluate({at_end})")
    while tab.count(".earlier"):
        before = tab.count(".flow > *")
        tab.press("Show earlier")
        until(lambda before=before: tab.count(".flow > *") > before)
    assert tab.count(".markdown") == 4 * 51 and tab.count(".bubble") == 4


def test_a_first_message_proposes_and_a_pass_can_be_overturned(site, model, dev, web):
    dev.new("ws", harness="builtin")
    dev.inside("ws", f"printf 'test:\\n\\tcurl -f https://{site.name}/\\n' > Makefile", keep=True)
    model.script["Fetch"] = [bash(f"curl https://{site.name}/"), Reply("Fetched.")]
    tab = web.sign_in(dev, "/w/ws")
    for count in 1, 2:
        tab.say("Fetch")
        tab.await_count(f"[aria-label='Allow {site.name}']", count)
    tab.press("Approve environment")
    tab.see("has not been checked")
    dev.post("/v1/hosts", {"host": "*.test"})
    tab.reload()
    tab.see("Fetched.")
    tab.await_count(f"[aria-label='Allow {site.name}']", 0)

    tab.follow("Checks")
    tab.press("Run a check")
    tab.see("Passed", ".check")
    site.pages["/"] = (500, b"")
    tab.press("Run a check")
    tab.see("A later check did not pass.")
    assert tab.texts(".check .verdict") == ["Failed", "Stale"]
