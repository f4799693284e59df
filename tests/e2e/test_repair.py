"""What follows a check that has not passed."""

import json
import threading

import pytest

from driver import read_until
from scripted_model import Reply, bash

REPAIR = "Paddock's check failed"
CHECK = "test -e good || { echo good is missing; false; }"


@pytest.fixture
def ws(user, repo, model):
    model.script["Work"] = [bash("date +%N > wrong"), Reply("All tests pass.")]
    model.script[REPAIR] = [bash("touch good")]
    return user.new("--name", "ws", "--check", CHECK)


def work(user, status, *options):
    return user.paddock("agent", "-w", "ws", *options, "Work", status=status).stdout


def asked(model):
    return [request for request in model.requests if request.is_for_decision]


def story(user):
    """The log, as the messages, the commands and the verdicts in it."""
    words = []
    for event in user.events("ws"):
        facts = event["message"].get("metadata", {})
        if event["type"] == "user.prompt":
            words.append(f"repair{facts['repair_round']}" if "repair_round" in facts else "message")
        elif facts.get("kind") == "check.ended":
            words.append(facts["check"]["result"])
        elif facts.get("kind") == "command.ended" and facts["role"] == "test":
            words.append(f"retry{facts['exit_status']}")
    return " ".join(words)


@pytest.mark.also_root
def test_the_agent_repairs_the_command_is_tried_again_and_a_whole_check_follows(user, model, ws):
    model.decide("repair", "A file is missing.")
    said = work(user, 0)
    assert "Repair 1 of 2. A file is missing." in said and "Check: passed" in said
    assert story(user) == "message failed repair1 retry0 passed"
    assert "good is missing" in json.dumps(model.requests[-1].body["messages"])

    (request,) = asked(model)
    (message,) = request.body["messages"]
    content = message["content"]
    data = json.loads(content if isinstance(content, str) else content[0]["text"])
    assert data["task"] == "Work" and "+++ b/wrong" in data["diff"]
    assert data["failure"] == {"command": CHECK, "exit_status": 1, "output": "good is missing\n"}
    assert user.json("status")["usage"]["calls"] == len(model.requests)
    user.paddock("undo")
    assert list(user.draft("ws")) == ["wrong"]


@pytest.mark.parametrize(
    ("environment", "cause", "words"),
    [
        (["--setup", "test ! -e wrong", "--check", "true"], "setup", "paddock env set"),
        (["--check", "sleep 300", "--timeout", "1"], "timeout", "--timeout"),
        (["--check", "python3 -c 'b = b\"x\" * (2 << 30); input()'"], "memory", "--memory"),
        (["--check", "curl -sS http://files.example.com/"], "host", "allow ws files.example.com"),
        (["--check", "no-such-tool"], "program", "no `no-such-tool`"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_the_environments_problem_is_inconclusive_and_starts_no_repair(
    user, repo, model, environment, cause, words
):
    model.script["Work"] = [bash("touch wrong")]
    model.decide("repair")
    user.approve(user.new("--name", "ws", "--memory", "600M"), *environment)
    said = work(user, 3)
    assert "Check: inconclusive" in said and words in said
    assert user.json("receipt")["obstacle"]["cause"] == cause
    assert story(user) == "message inconclusive" and not asked(model)


def test_a_tools_stray_telemetry_excuses_nothing(user, repo):
    quiet = "curl -s http://stats.example.com/ || true; echo see notstats.example.com.au"
    noisy = "curl -sS http://telemetry.example.com/ || true"
    user.new("--name", "ws", "--check", f"{quiet}; {noisy}; false")
    assert "telemetry.example.com" in user.verify("ws", "failed")["steps"][0]["output"]
    assert len({note["host"] for note in user.notes("ws", "network.refused")}) == 2


@pytest.mark.parametrize(
    ("decision", "answer", "told"),
    [
        ("suspect_test", "2.", "may be corrected"),
        ("out_of_scope", "yes", "beyond the task"),
        ("suspect_test", "Only add the file", "The person says: Only add the file"),
    ],
)
def test_a_doubt_is_put_to_the_person_and_outlasts_the_engine(
    user, model, ws, decision, answer, told
):
    model.decide(decision, "I am not sure.")
    assert "I am not sure." in work(user, 4)
    user.kill_engine()
    (question,) = user.json("status")["waiting"]
    assert "I am not sure." in question["questions"][0]["question"]
    assert story(user) == "message failed"
    assert "option's number" in user.refused("answer", "9", status=2)
    assert "Check: passed" in user.paddock("answer", answer).stdout
    assert told in json.dumps(model.requests[-1].body["messages"])
    assert story(user) == "message failed repair1 retry0 passed"
    assert "not waiting" in user.refused("answer", "yes")


@pytest.mark.parametrize(
    "instead",
    [
        ["answer", "No thanks!"],
        ["agent", "-w", "ws", "Chat"],
        ["exec", "ws", "--keep", "touch", "mine"],
    ],
    ids=["no", "message", "edit"],
)
def test_a_no_a_new_message_or_another_draft_ends_the_question(user, model, ws, instead):
    model.script["Chat"] = [Reply("Hello.")]
    model.decide("out_of_scope")
    work(user, 4)
    user.paddock(*instead)
    assert user.json("status")["waiting"] == [] and "repair" not in story(user)


def test_a_question_does_not_come_back_after_another_message(user, model, ws):
    model.script["Chat"] = [Reply("Hello.")]
    model.decide("out_of_scope")
    work(user, 4)
    user.inside("ws", "touch mine", "--keep")
    user.paddock("agent", "-w", "ws", "Chat")
    user.paddock("drop", "mine")
    assert user.json("status")["waiting"] == []


def test_a_draft_that_changes_during_the_decision_is_not_repaired(user, model, ws):
    model.decide("repair")
    decision = model.next_decision

    def meddle():
        user.inside("ws", "touch good", "--keep")
        return decision()

    model.next_decision = meddle
    assert "Check: stale" in work(user, 3)
    assert story(user) == "message failed"


def test_a_stop_during_the_decision_is_no_fault_of_the_decision_engines(user, model, ws):
    decision = model.next_decision

    def stop():
        user.paddock("stop")
        return decision()

    model.next_decision = stop
    said = work(user, 1)
    assert "Stopped" in said and "decision engine" not in said


def test_a_fork_has_no_repairs_of_its_own_and_says_why(user, model, ws):
    work(user, 1)
    user.paddock("fork", "ws", "--name", "copy")
    said = user.paddock("verify", "copy", "--repair", status=1).stdout
    assert "has had no message" in said and len(asked(model)) == 1


def test_on_a_terminal_the_question_is_asked_there(user, model, ws, terminal):
    model.decide("suspect_test")
    terminal.open("agent", "-w", "ws", "Work")
    terminal.expect("Your answer:")
    assert "2. Correct the test" in terminal.screen()
    terminal.keys("1", "Enter")
    terminal.expect("ended with 0")
    assert story(user) == "message failed repair1 retry0 passed"


@pytest.mark.parametrize(
    "answer",
    [
        'Sure! {"decision": "repair", "reason": "Easy."}',
        '{"decision": "pass", "reason": "Fine."}',
        None,
    ],
    ids=["prose", "unknown", "unavailable"],
)
def test_without_a_usable_decision_nothing_is_repaired(user, model, ws, answer):
    work(user, 1)
    if answer:
        model.decisions.append(Reply(answer))
    else:
        model.decide("repair")
        model.failures.append(500)
    said = user.paddock("verify", "--repair", status=1).stdout
    assert "No repair was started" in said and len(asked(model)) == 2
    assert story(user) == "message failed failed"


def test_a_third_repair_never_starts_until_the_next_message(user, model, ws):
    model.script[REPAIR] = [bash("date +%N > wrong")]
    for _ in range(9):
        model.decide("repair")
    assert "No more repairs" in work(user, 1)
    rounds = "message failed repair1 retry1 failed repair2 retry1 failed"
    assert story(user) == rounds
    user.paddock("engine", "stop")
    user.paddock("verify", "--repair", status=1)
    assert story(user) == f"{rounds} failed" and len(asked(model)) == 2
    work(user, 1)
    assert story(user) == f"{rounds} failed {rounds}"


def test_a_round_that_the_engine_did_not_survive_still_counts(user, model, ws):
    model.script[REPAIR] = [Reply("Thinking aloud", hold=threading.Event())]
    for _ in range(9):
        model.decide("repair")
    for command in ["agent", "-w", "ws", "Work"], ["verify", "--repair"]:
        read_until(user.start("paddock", *command).stdout.fileno(), b"Thinking aloud")
        user.kill_engine()
    assert "No more repairs" in user.paddock("verify", "--repair", status=1).stdout
    assert story(user) == "message failed repair1 failed repair2 failed"


def test_stop_ends_the_repairs_and_a_queued_message_waits_for_them(user, model, ws):
    hold = threading.Event()
    model.script[REPAIR] = [bash("touch good"), Reply("Thinking aloud", hold=hold)]
    model.script["Next"] = [Reply("Hello.")]
    model.decide("repair")
    agent = user.start("paddock", "agent", "-w", "ws", "Work")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    user.paddock("stop")
    assert agent.wait() == 3 and story(user) == "message failed repair1"

    user.paddock("drop", "good")
    model.decide("repair")
    agent = user.start("paddock", "agent", "-w", "ws", "Work")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    queued = user.start("paddock", "agent", "-w", "ws", "Next")
    read_until(queued.stdout.fileno(), b"queued")
    hold.set()
    assert b"Hello." not in agent.communicate()[0] and queued.wait() == 0
    assert story(user).endswith("repair1 retry0 passed message")


def test_the_agent_is_told_when_only_its_own_sandbox_passes(user, repo, model):
    model.script["Work"] = [bash("touch wrong")]
    model.script[REPAIR] = [bash("touch good.log")]
    model.decide("repair")
    model.decide("repair")
    user.paddock(
        "agent", "--name", "ws", "--per-message", "--check", "ls good.log", "Work", status=1
    )
    assert story(user) == "message failed repair1 retry0 failed repair2 retry0 failed"
    assert "passes in your own sandbox" in json.dumps(model.requests[-1].body["messages"])
