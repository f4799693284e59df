"""Each agent's own terminal interface, in a real terminal."""

import os
import signal

import pytest

from driver import descendants, until
from scripted_model import Reply, bash
from test_agents import CLAUDE, CODEX, OPENCODE, PROGRAMS, for_agents, sent

pytestmark = [
    pytest.mark.only(files="layers", streams="pass"),
    pytest.mark.usefixtures("both_keys"),
]

# What is on the screen when it awaits a message, and when it asks whether a command may run.
READY = {CLAUDE.name: "Claude Code v", CODEX.name: "for shortcuts", OPENCODE.name: "ctrl+p"}
ASKING = {CLAUDE.name: "Do you want", CODEX.name: "Would you like", OPENCODE.name: "Allow once"}


@for_agents(CLAUDE, CODEX, among=PROGRAMS)
def test_it_outlasts_its_terminal_and_shares_its_conversation(user, repo, model, terminal, agent):
    model.script["Remember quince"] = [bash("touch made"), bash("sh -c env"), Reply("Noted well.")]
    model.script["Second"] = [Reply("Still here.")]
    model.script["Remember damson"] = [Reply("That too.")]
    terminal.open(
        "attach",
        "--name",
        "ws",
        "--harness",
        agent.name,
        "--system-prompt-text",
        "Be curt.",
        "--no-network",
    )
    terminal.expect(READY[agent.name])
    terminal.say("Remember quince")
    terminal.expect("Noted well.")
    assert len(user.notes("ws", "policy.blocked")) == 1

    terminal.close()
    terminal.open("attach", "-w", "ws")
    terminal.expect("Noted well.")
    terminal.say("Second")
    terminal.expect("Still here.")
    terminal.leave()
    assert user.draft("ws") == {"made": "added"}
    assert any("Be curt." in str(request.body) for request in model.requests)

    user.paddock("agent", "-w", "ws", "Remember damson")
    assert "quince" in sent(model)
    user.paddock("engine", "stop")
    terminal.open("attach", "-w", "ws")
    terminal.expect("That too.")
    terminal.leave()
    refused = {note["host"] for note in user.notes("ws", "network.refused")}
    assert refused <= ({"raw.githubusercontent.com"} if agent is CODEX else set())


@for_agents(CLAUDE, among=PROGRAMS)
def test_with_ask_it_asks_in_its_own_way(user, repo, model, terminal, agent):
    model.script["Make it"] = [bash("touch made"), Reply("It is made.")]
    terminal.open("attach", "--name", "ws", "--harness", agent.name, "--ask", "--per-message")
    if agent is CODEX:
        terminal.expect("Open restricted")
        terminal.keys("Enter")
    terminal.expect(READY[agent.name])
    terminal.say("Make it")
    terminal.expect(ASKING[agent.name])
    assert user.inside("ws", "ls").split() == ["docs", "numbers.txt", "src"]
    # A key that comes just after the question is taken for a slip.
    until(lambda: terminal.keys("Enter") or ASKING[agent.name] not in terminal.screen())
    terminal.expect("It is made.")
    terminal.leave()
    assert user.draft("ws") == {"made": "added"}
    model.script["Hello"] = [Reply("Hello.")]
    user.paddock("agent", "-w", "ws", "Hello")
    assert "It is made." in sent(model)


def test_the_terminal_is_put_back_however_it_ends(user, repo, model, terminal):
    program = "#!/bin/sh\nprintf '\\033[?1049;1003h\\033[?25l'; exec sleep 300\n"
    user.write(user.home / "bin/modal", program, "755")
    user.env["PATH"] += f":{user.home}/bin"
    user.configure(**{"harness modal": {"command": "modal"}})
    user.new("--name", "ws", "--harness", "modal")

    def ask_tmux(form):
        return terminal.tmux("display-message", "-p", form).strip()

    def end_client():
        pane = int(ask_tmux("#{pane_pid}"))
        os.kill(descendants(pane)[0], signal.SIGTERM)

    modes = "#{alternate_on}#{mouse_any_flag}#{cursor_flag}"
    for end in end_client, user.kill_engine:
        terminal.open("attach", "-w", "ws")
        until(lambda: ask_tmux(modes) == "110")
        end()
        terminal.expect("ended with")
        assert ask_tmux(modes) == "001"


@for_agents(CLAUDE, among=PROGRAMS)
def test_a_check_follows_and_no_repair(user, repo, model, terminal, agent):
    model.script["Work"] = [bash("touch wrong"), Reply("Finished.")]
    terminal.open("attach", "--name", "ws", *agent.flags(), "--check", "echo it is wrong; false")
    terminal.expect(READY[agent.name])
    terminal.say("Work")
    terminal.expect("Finished.")
    terminal.leave()
    assert "    it is wrong" in terminal.screen() and "Check: failed" in terminal.screen()
    assert not any(request.is_for_decision for request in model.requests)
