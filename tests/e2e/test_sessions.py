"""Sessions side by side, queued messages, a sandbox for each message, and budgets."""

import json
import signal
import threading

import pytest

from driver import KEY, descendants, read_until, until
from scripted_model import Reply, ScriptedModel, bash
from test_gateway import curl


def held(user, model, *arguments, prompt="First"):
    """An agent in the middle of its turn, and what lets it go on."""
    hold = threading.Event()
    command = {"command": f"echo {prompt} >> log.txt"}
    model.script[prompt] = [Reply(f"{prompt} begins", "Bash", command, hold=hold)]
    agent = user.start("paddock", "agent", *arguments, prompt)
    read_until(agent.stdout.fileno(), b"begins")
    return agent, hold


def queued(user, prompt):
    agent = user.start("paddock", "agent", "-w", "ws", prompt)
    read_until(agent.stdout.fileno(), b"queued")
    return agent


@pytest.mark.concurrent
def test_messages_to_a_busy_session_queue_in_order(user, repo, model):
    for word in "Second", "Third", "Regretted":
        model.script[word] = [bash(f"echo {word} >> log.txt", f"{word} begins")]
    first, hold = held(user, model, "--name", "ws")
    second, regretted, third = (queued(user, word) for word in ("Second", "Regretted", "Third"))
    regretted.send_signal(signal.SIGTERM)
    assert regretted.wait() == 128 + signal.SIGTERM
    third.kill()  # Its message was accepted, so it goes on.
    (session,) = user.json("status", "ws")["sessions"]
    assert (session["running"], session["queued"]) == (True, 2)

    hold.set()
    assert (first.wait(), second.wait()) == (0, 0)
    said = second.stdout.read().decode()
    assert "Second begins" in said and "First" not in said and "Third" not in said
    until(lambda: not user.json("status", "ws")["working"])
    assert (
        user.inside("ws", "cat log.txt").split()
        == user.prompts("ws")
        == ["First", "Second", "Third"]
    )


@pytest.mark.concurrent
def test_stop_takes_the_queue_back_too(user, repo, model):
    first, _ = held(user, model, "--name", "ws")
    second = queued(user, "Second")
    assert user.json("stop", "ws")["stopped"] == 2
    assert (first.wait(), second.wait()) == (1, 1)
    assert b"taken back" in second.stderr.read()
    assert user.prompts("ws") == ["First"]


def test_two_first_messages_share_a_session(user, repo, model):
    user.new("--name", "ws")
    user.paddock("engine", "stop")
    agents = [user.start("paddock", "agent", "-w", "ws", "Hello") for _ in range(2)]
    assert [agent.wait() for agent in agents] == [0, 0]
    assert [session["turns"] for session in user.json("status", "ws")["sessions"]] == [2]


@pytest.mark.concurrent
def test_sessions_work_at_once_each_with_its_own_key_and_bill(user, repo, model):
    first, hold = held(user, model, "--name", "ws")
    (busy,) = user.json("status", "ws")["sessions"]
    with ScriptedModel("sk-made-up-another") as other:
        other.script["Beside"] = [bash("touch beside"), bash("true")]
        keys = {"ANTHROPIC_API_KEY": other.key, "ANTHROPIC_BASE_URL": other.url}
        said = user.paddock("agent", "-w", "ws", "--new-session", "Beside", env=keys).stdout
    assert "begins" not in said and user.draft("ws") == {"beside": "added"}
    latest = user.json("status", "ws")["sessions"][0]["session_id"]
    assert user.json("stop", "ws", "--session", latest[:8])["stopped"] == 0
    hold.set()
    assert first.wait() == 0
    assert {request.headers["x-api-key"] for request in model.requests} == {KEY}

    endings = [event["message"] for event in user.events("ws") if event["type"] == "turn.ended"]
    assert [ending["metadata"]["usage"]["calls"] for ending in endings] == [3, 2]
    total = user.json("status", "ws")["total_cost_usd"]
    assert total == pytest.approx(sum(ending["cost_usd"] for ending in endings))
    user.paddock("agent", "-w", "ws", "--session", busy["session_id"][:8], "Again")
    told = json.dumps(model.requests[-1].body["messages"])
    assert "First begins" in told and "Beside" not in told
    assert "no session" in user.refused("agent", "-w", "ws", "--session", "zz", "Hello")


@pytest.mark.also_root
def test_per_message_gives_each_a_fresh_sandbox_and_one_conversation(user, repo, model):
    litter = "touch kept.txt ignored.log ~/home /tmp/tmp; nohup sleep 300 >/dev/null 2>&1 &"
    model.script["Litter"] = [bash(litter), Reply("Littered.")]
    # In zsh, which is installed too, a pattern that matches nothing would end this.
    look = "(ls *.txt *.log ~/home /tmp/tmp; cat ~/set-up) > seen.txt 2>/dev/null"
    model.script["Look"] = [bash(look), Reply("Thinking aloud", hold=threading.Event())]
    user.paddock(
        "agent", "--name", "ws", "--per-message", "--setup", "echo up >> ~/set-up", "Litter"
    )
    status = user.json("status", "ws")
    assert (status["state"], status["sandbox"]) == ("paused", "none")
    until(lambda: not descendants(user.engine_pid()))
    user.inside("ws", "touch by-hand.txt")

    agent = user.start("paddock", "agent", "-w", "ws", "Look")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    assert "Littered." in json.dumps(model.requests[-1].body["messages"])
    user.paddock("stop", "ws")
    assert user.json("status", "ws")["sandbox"] == "none"
    assert user.inside("ws", "cat seen.txt").split() == [
        "kept.txt",
        "numbers.txt",
        "seen.txt",
        "up",
    ]


def test_a_budget_stops_the_spending_until_it_is_raised(user, repo, model):
    # A call then costs 12 cents, and the shortest that is let through 3.
    user.configure(prices={"claude-*": "0 120"})
    model.output_tokens = 1000
    model.script["Spend"] = [bash(f"touch {number}") for number in range(9)]
    said = user.refused("agent", "--name", "ws", "--budget", "0.3", "Spend")
    assert "the budget of $0.3 is spent: model calls have cost $0.3," in said
    assert [request.cap for request in model.requests] == [2500, 1500, 500]
    assert list(user.draft("ws")) == ["0", "1", "2"]

    user.paddock("engine", "stop")
    assert "budget" in user.refused("agent", "-w", "ws", "Hello")
    assert user.inside("ws", curl()).endswith("402\n") and len(model.requests) == 3
    user.paddock("agent", "-w", "ws", "--budget", "5", "Hello")
    status = user.json("status", "ws")
    assert (status["budget_usd"], status["usage"]["estimated"]) == (5, False)
    assert status["total_cost_usd"] == pytest.approx(0.3 + 0.12 * (len(model.requests) - 3))


def test_without_a_terminal_a_request_waits_for_an_answer(user, repo, model):
    model.script["Go"] = [bash("touch first"), bash("touch second")]
    done = user.paddock("agent", "--name", "ws", "--ask", "Go", status=4)
    assert "command: touch first" in done.stdout and "paddock answer ws" in done.stderr
    assert " waiting " in user.paddock("ls").stdout
    assert "yes, no" in user.refused("answer", "ws", "yes, but only in src", status=2)
    user.paddock("answer", "ws", " Yes ")
    until(lambda: "touch second" in user.paddock("status", "ws").stdout)
    user.paddock("stop", "ws")
    resolved = (e["message"] for e in user.events("ws") if e["type"] == "permission.resolved")
    assert [message["metadata"]["behavior"] for message in resolved] == ["allow", "withdrawn"]
    assert user.draft("ws") == {"first": "added"}
    assert "not waiting" in user.refused("answer", "ws", "yes")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--attach", "nothing.png"], "cannot read nothing.png: No such file"),
        (["--attach", "src"], "cannot read src: Is a directory"),
        (["--attach", "/dev/zero"], "larger than 10 MiB"),
        (["--system-prompt", "/bin/true"], "not UTF-8"),
        (["--budget", "lots"], "--budget takes a number"),
        (["--budget", "1", "--own-login"], "not metered"),
        (["--dir", "../up"], "--dir takes a folder's plain name"),
        (["--session", "a"], "--session needs -w"),
    ],
)
def test_a_wrong_option_leaves_nothing(user, repo, model, arguments, cause):
    assert cause in user.refused("agent", *arguments, "Hello", status=2)
    assert user.json("ls") == []


def test_a_file_that_one_session_kept_and_another_removed_leaves_the_draft(user, repo, model):
    first, second = threading.Event(), threading.Event()
    model.script["Wait"] = [Reply("Waiting", hold=first)]
    removal = Reply("Tidying", "Bash", {"command": "rm scratch.py"}, hold=second)
    model.script["Scribble"] = [bash("touch scratch.py"), removal]
    waiter = user.start("paddock", "agent", "--name", "ws", "Wait")
    read_until(waiter.stdout.fileno(), b"Waiting")
    scribbler = user.start("paddock", "agent", "-w", "ws", "--new-session", "Scribble")
    read_until(scribbler.stdout.fileno(), b"Tidying")
    first.set()
    assert waiter.wait() == 0 and user.draft("ws") == {"scratch.py": "added"}
    second.set()
    assert scribbler.wait() == 0 and user.draft("ws") == {}


def test_only_the_latest_agents_stay_between_turns(user, repo, model):
    user.new("--name", "ws")
    for _ in range(5):
        user.paddock("agent", "-w", "ws", "--new-session", "Hello")
    until(lambda: user.inside("ws", "pgrep -c -P 1 -f 'stream-jso[n]'") == "3\n")


def test_a_model_that_never_answered_does_not_stay_with_the_session(user, repo, model):
    user.paddock("agent", "--name", "ws", "--model", "claude-first", "Hello")
    model.failures += [404] * 20
    user.paddock("agent", "-w", "ws", "--model", "claude-tpyo", "Hello", status=1)
    model.failures.clear()
    user.paddock("agent", "-w", "ws", "Hello")
    assert model.requests[-1].body["model"] == "claude-first"
