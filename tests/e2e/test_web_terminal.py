"""The web app's list of commands, and its shell."""

import json

import pytest

from driver import until
from server import Server

pytestmark = pytest.mark.only(files="layers", streams="pass")
W = "/v1/workspaces/ws"

# The page's WebSockets pass through this, which can drop what goes either way and cut them.
LOSSY = """
tab.lines = [];
await tab.routeWebSocket("**/shell?*", (near) => {
  const far = near.connectToServer();
  const line = { near, far, lost: [] };
  tab.lines.push(line);
  near.onMessage((message) => (line.isDeaf ? line.lost.push(message) : far.send(message)));
  far.onMessage((message) => (line.isMute ? line.lost.push(message) : near.send(message)));
});"""


def enter(tab, line):
    tab.run(f"await tab.locator('.xterm').click(); await tab.keyboard.type({json.dumps(line)})")
    tab.keys("Enter")


def screen(tab):
    return [line.strip() for line in tab.texts(".xterm-rows > div") if line.strip()]


def test_the_shell_and_every_command(user, server, web):
    dev, mate = server.person("dev"), server.person("mate")
    dev.new("ws", check=["no-such-program"])
    tab = web.sign_in(dev, "/w/ws/terminal")
    tab.see("No command has run yet")
    mate.post(f"{W}/exec", {"argv": ["sh", "-c", "echo from a mate; exit 3"]})
    tab.see("Exit 3")
    assert tab.texts(".by") == ["mate"]
    tab.run("await tab.locator('.commands summary').click()")
    tab.see("from a mate", ".output")

    tab.press("Open a shell")
    tab.see("ws:/workspace", ".xterm")
    enter(tab, r"kept=$((6 * 7)); printf '\e[38;2;90;200;250mtrue colour %s\e[m\n' $kept")
    tab.see("true colour 42", ".xterm")
    colour = "tab.getByText('true colour 42').evaluate((each) => getComputedStyle(each).color)"
    assert tab.run(f"return {colour}") == "rgb(90, 200, 250)"
    tab.look("terminal")
    tab.keys("Shift+Tab")
    assert tab.count(".xterm :focus") == 0

    tab.follow("Checks")
    tab.press("Run a check")
    tab.see("Inconclusive", ".check")
    assert tab.count(".passed") == 0
    tab.look("inconclusive")
    tab.follow("Terminal")
    enter(tab, "exit $kept")
    tab.see("The shell has ended, with status 42.")


def test_a_flood_waits_for_the_screen(server, web):
    dev = server.person("dev")
    dev.new("ws")
    tab = web.sign_in(dev, "/w/ws/terminal")
    tab.run(
        """tab.on("websocket", (socket) => {
          let got = 0, until = 0;
          tab.lead = 0;
          socket.on("framesent", ({ payload }) => (until = +/"until":(\\d+)/.exec(payload)?.[1] || until));
          socket.on("framereceived", ({ payload }) => (tab.lead = Math.max(tab.lead, (got += payload.length - 1) - until)));
        })"""
    )
    tab.press("Open a shell")
    enter(tab, "yes | head -c 1M; echo $((6 * 7))!")
    tab.see("42!", ".xterm")
    assert tab.run("return tab.lead") < 100_000
    tab.reload()
    tab.see("42!", ".xterm")


def test_the_shell_loses_and_repeats_nothing(user, web):
    with Server(user) as server:
        dev = server.person("dev")
        dev.new("ws")
        tab = web.sign_in(dev)
        tab.excuse("net::ERR_|503")
        tab.run(LOSSY)
        tab.open("/w/ws/terminal")
        tab.press("Open a shell")
        enter(tab, r"PS1='> '; printf '\e[6n'; read -rsd R; clear; echo n=$((n = 1))")
        tab.see("n=1", ".xterm")

        # The question about the cursor is shown again, and an answer would spoil the next line.
        tab.reload()
        tab.see("n=1", ".xterm")
        enter(tab, "echo n=$((++n))")
        tab.see("n=2", ".xterm")

        # One line reaches the shell and its output is lost. The next is lost on its way there.
        tab.run("tab.lines.at(-1).isMute = true")
        enter(tab, "echo n=$((++n))")
        until(lambda: tab.run("return tab.lines.at(-1).lost.join('').includes('n=3')"))
        tab.run("tab.lines.at(-1).isDeaf = true")
        enter(tab, "echo n=$((++n))")
        tab.run("await tab.lines.at(-1).near.close()")
        tab.see("n=4", ".xterm")

    tab.see("Connecting to the shell again")
    enter(tab, "echo n=$((++n))")
    with Server(user, "--port", str(server.port)):
        tab.see("n=5", ".xterm")
        expected = [line for n in range(2, 6) for line in ("> echo n=$((++n))", f"n={n}")]
        until(lambda: screen(tab) == ["n=1", *expected, ">"])

        tab.run("tab.other = await tab.context().newPage(); await tab.other.goto(tab.url())")
        tab.see("The shell has moved to another window.")
        tab.press("Close")
        tab.press("Open a shell")
        until(lambda: screen(tab) == ["n=1", *expected, ">"])
        tab.run("await tab.other.close()")

        tab.press("Close")
        tab.see("It runs in the agent’s sandbox")
        assert not dev.get(W)["has_shell"]
        web.finish()
