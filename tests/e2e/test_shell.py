"""The interactive shell, in a real terminal."""

import json
import threading

import pytest

from driver import until
from scripted_model import Reply, ask, bash, write

pytestmark = pytest.mark.only(files="layers", streams="pass")


def await_last(terminal, text):
    terminal.await_screen(lambda screen: screen.rstrip().endswith(text), text)


def enter(terminal, line, then="ws>"):
    """Types on a cleared screen, and returns it when it ends with `then`."""
    terminal.keys("C-l")
    terminal.await_screen(lambda screen: "\n" not in screen.rstrip(), "a clear screen")
    terminal.paste(line)
    terminal.keys("Enter")
    terminal.await_screen(lambda it: "\n" in it.rstrip() and it.rstrip().endswith(then), then)
    return terminal.screen()


@pytest.fixture
def shell(user, repo, model, terminal):
    user.new("--name", "ws")
    terminal.open()
    await_last(terminal, "ws>")
    return terminal


def test_a_days_work(user, repo, model, shell):
    model.script["Grüße"] = [bash("echo one > one.txt", "On it."), Reply("Made it.")]
    model.script["Second"] = [bash("echo two > two.txt")]
    screen = enter(shell, "Grüße\n\tin two lines")
    assert "On it." in screen and "added    one.txt" in screen and "Next:" not in screen
    assert json.dumps("Grüße\n\tin two lines")[1:-1] in json.dumps(model.requests[-1].body)
    assert "The model is claude-haiku-4-5" in enter(shell, "/model claude-haiku-4-5")
    enter(shell, "Second")
    assert model.requests[-1].body["model"] == "claude-haiku-4-5"
    assert "+two" in enter(shell, "/diff")
    assert "Took back turn 2" in enter(shell, "/undo")
    assert "ws is paused" in enter(shell, "/pause")
    assert "frozen" in enter(shell, "/status")
    assert "ws is active" in enter(shell, "/resume")
    screen = enter(shell, "!ls *.txt; exit 3")
    assert "one.txt" in screen and "two.txt" not in screen and "status 3" in screen
    assert "Applied 1 file" in enter(shell, "/apply")
    assert (repo / "one.txt").exists()

    user.sh("git add . && git commit -qm one && git clone -q --bare . ../remote.git")
    enter(shell, f"/add-repo file://{user.home}/remote.git --branch fix --name far", "far>")
    enter(shell, "Second", "far>")
    enter(shell, "/push -m 'Add two'", "far>")
    assert user.sh("git -C ../remote.git log -1 --format=%s fix") == "Add two\n"
    enter(shell, "/new other", "other>")
    enter(shell, "/use ws")
    assert "the session's own" in enter(shell, "/model")
    assert "no command /frob" in enter(shell, "/frob")
    assert "/add-repo" in enter(shell, "/help")
    enter(shell, "/exit", "ended with 0")


def test_editing_completion_and_history(user, shell):
    shell.keys("/harn", "Tab", "cod", "Tab")
    await_last(shell, "ws> /harness codex")
    shell.keys("Enter")
    shell.expect("Messages now go to codex")
    await_last(shell, "ws>")
    shell.keys("half a thought")
    await_last(shell, "thought")
    shell.keys("C-c")
    await_last(shell, "ws>")
    shell.keys("echo wrong", "C-w", "better", "C-a", "!", "Enter")
    await_last(shell, "\nbetter\nws>")
    shell.keys("C-d")
    shell.expect("ended with 0")
    shell.open()
    await_last(shell, "ws>")
    shell.keys("Up", "Up")
    await_last(shell, "ws> /harness codex")
    assert user.json("status", "ws")["sessions"] == []


def test_a_paste_is_one_message_and_none_of_it_is_obeyed(user, model, shell):
    texts = ["![shot](a.png)\n\nin \x1b[Ared\n!touch ran", "Our routes are\n/login\n/exit"]
    enter(shell, texts[0] + "\n")
    shell.keys("-l", texts[1] + "\n")  # As from a terminal that does not mark a paste.
    until(lambda: shell.screen().count("Draft:") == 2)
    await_last(shell, "ws>")
    enter(shell, "Not this \\", "...")
    shell.keys("C-c")
    await_last(shell, "ws>")
    assert user.prompts("ws") == texts and "ran" not in user.inside("ws", "ls")


def test_ctrl_c_stops_the_turn_and_not_the_shell(user, model, shell):
    model.script["Start"] = [bash("touch early"), Reply("Thinking aloud", hold=threading.Event())]
    enter(shell, "Start", "Thinking aloud")
    shell.keys("C-c")
    shell.expect("Stopped. The work so far is kept.")
    await_last(shell, "ws>")
    enter(shell, "!echo begun; sleep 300", "begun")
    shell.keys("C-c")
    await_last(shell, "ws>")
    assert user.draft("ws") == {"early": "added"}


def test_permissions_and_questions_are_asked_there(user, model, shell):
    model.script["Go"] = [bash("touch first"), bash("touch second"), ask("Which?", "Red", "Blue")]
    asking = "[yes, no, or no and why]"
    enter(shell, "/ask on")
    assert "command: touch first" in enter(shell, "Go", asking)
    shell.paste("perhaps\n")
    shell.await_screen(lambda screen: screen.count(asking) == 2, "the question again")
    shell.paste("yes\n")
    shell.expect("command: touch second")
    await_last(shell, asking)
    shell.paste("no, one is enough\n")
    await_last(shell, "Your answer:")
    assert "2. Blue" in shell.screen()
    shell.paste("2\n")
    await_last(shell, "ws>")
    assert user.draft("ws") == {"first": "added"}
    told = json.dumps(model.requests[-1].body["messages"])
    assert "one is enough" in told and told.count("Blue") > 2


def test_a_sandbox_cannot_send_it_control_codes(user, model, shell):
    title = "\x1b]2;taken\x07"
    model.script["Go"] = [write(f"/workspace/{title}", title, title)]
    enter(shell, "/ask on")
    enter(shell, "Go", "why]")
    shell.paste("yes\n")
    await_last(shell, "ws>")
    assert "\\x1b]2;taken" in shell.screen()
    assert "\\x1b]2;taken" in enter(shell, "!printf %s *taken*")
    enter(shell, "/status")
    enter(shell, "/diff")
    assert "taken" not in shell.tmux("display-message", "-p", "#{pane_title}")


def test_it_reads_a_script_too(user, repo):
    script = b"/new ws\n!cat; echo x > new\n/keep\n/diff\n"
    assert "+x" in user.run("paddock", input=script).stdout
    assert "no workspace yet" in user.run("paddock", input=b"/diff\n", status=1).stderr
    assert "Usage: paddock COMMAND" in user.paddock().stdout


def test_the_agent_gets_long_messages_and_its_own_commands(user, repo, model):
    user.write(user.home / ".claude/commands/mine.md", "Quince it\n")
    long = "many words " * 15000 + "end"
    user.run("paddock", input=f"/new ws\n//mine\n{long}\n-\n".encode())
    assert user.prompts("ws") == ["/mine", long, "-"]
    assert "Quince it" in json.dumps(model.requests[0].body)
