"""The main job, with the real Claude Code and a scripted model."""

import json
import os
import re
import signal
import threading

import pytest

from driver import KEY, SLEEPERS, fingerprint, read_until, until
from scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, Reply, bash

MAIN = "/workspace/src/main.py"


def history(model):
    return json.dumps(model.requests[-1].body["messages"])


def agent_processes(user, workspace):
    script = "grep -lx 'claude.*' /proc/[0-9]*/comm || true"
    return user.inside(workspace, script).split()


@pytest.mark.also_root
def test_fixes_a_checkout_which_changes_only_on_apply(user, repo, model):
    edit = {"file_path": MAIN, "old_string": "hello", "new_string": "goodbye"}
    model.script["Say goodbye"] = [
        Reply("Let me look.", "Read", {"file_path": MAIN}, thinking="private thoughts"),
        Reply("", "Edit", edit),
        bash("python3 src/main.py | tee run.log"),
        Reply("It says goodbye now."),
    ]
    user.write("notes.txt", "uncommitted\n")
    before = fingerprint(repo)

    said = user.paddock("agent", "--name", "ws", "Say goodbye").stdout
    assert said.splitlines()[:6] == [
        "Workspace ws",
        "Let me look.",
        "  > Read: src/main.py",
        "  > Edit: src/main.py",
        "  > Bash: python3 src/main.py | tee run.log",
        "It says goodbye now.",
    ]
    assert "modified src/main.py" in said and "Left out run.log (ignored by git)" in said
    assert "paddock apply ws" in said
    assert '+print("goodbye")' in user.paddock("diff").stdout
    assert fingerprint(repo) == before

    user.paddock("apply")
    after = fingerprint(repo)
    assert [path for path in before | after if before.get(path) != after.get(path)] == [
        b"src/main.py"
    ]
    assert user.sh("python3 src/main.py") == "goodbye\n"


@pytest.mark.also_root
def test_the_key_is_nowhere_in_the_sandbox_or_on_disk(user, repo, model):
    # Everything that can be read inside, but for the system's own read-only folders.
    dump = """
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null || true
        find / \\( -path /proc -o -path /usr -o -path /dev -o -path '*/agents' -o -path '*/installed' \\
            -o -name dump \\) -prune -o -type f -readable -print0 2>/dev/null | xargs -0 cat || true
    """
    model.script["Look around"] = [bash(f"({dump}) > /tmp/dump; env"), Reply("Seen.")]
    user.write(user.home / "unguarded.json", '{"credential_guards": false}')
    user.paddock("agent", "--name", "ws", "--policy", user.home / "unguarded.json", "Look around")

    token = re.search(r"ANTHROPIC_API_KEY=(paddock-\w+)", history(model))[1]
    assert token != user.inside("ws", "echo $ANTHROPIC_API_KEY").strip()  # The agent has its own.
    for seen in user.inside("ws", "cat /tmp/dump"), user.inside("ws", dump):
        # The search does find the agent's command line, its variables and its files.
        assert "stream-json" in seen and token in seen and "Look around" in seen
        assert KEY not in seen
    assert token in history(model) and KEY not in history(model)
    assert {request.headers["x-api-key"] for request in model.requests} == {KEY}

    with open(f"/proc/{user.engine_pid()}/cmdline") as engine:
        assert KEY not in engine.read()
    assert user.sh(f"grep -rlsF {KEY} {user.home} /proc/{user.engine_pid()}/environ || true") == ""


def test_text_is_shown_as_it_arrives(user, repo, model):
    hold = threading.Event()
    model.script["Talk"] = [Reply("The first words", hold=hold)]
    agent = user.start("paddock", "agent", "Talk")
    read_until(agent.stdout.fileno(), b"The first words")
    hold.set()
    assert agent.wait() == 0


def test_json_is_the_logs_own_events(user, repo, model):
    model.script["Count"] = [
        Reply("One two.", "Bash", {"command": "echo out; exit 3"}, thinking="hm"),
        Reply("", "Write", {"file_path": "/workspace/new.txt", "content": "new\n"}),
        Reply("Three."),
    ]
    lines = user.paddock("agent", "--json", "--name", "ws", "Count").stdout.splitlines()
    events = [json.loads(line) for line in lines]
    assert events == user.events("ws")
    messages = [event["message"] for event in events]
    assert [message["sequence"] for message in messages] == list(range(1, len(events) + 1))
    assert len({message["event_id"] for message in messages}) == len(events)
    assert all(event["timestamp"].endswith("+00:00") for event in events)
    types = [event["type"] for event in events]
    assert types[:3] == ["runtime.state", "user.prompt", "session.started"]
    assert types[-4:] == ["context.update", "status", "cost.update", "turn.ended"]
    assert messages[-4]["metadata"]["tokens_used"] == INPUT_TOKENS
    assert messages[-2]["metadata"]["total_cost_usd"] == messages[-1]["cost_usd"] > 0
    assert messages[2]["metadata"]["_agent_session_id"] == messages[2]["session_id"]

    def deltas(kind):
        return "".join(m.get("delta", "") for m in messages if m.get("item_kind") == kind)

    assert (deltas("message"), deltas("reasoning")) == ("One two.Three.", "hm")
    command, write = (m for m in messages if m.get("item_kind") == "tool_result")
    assert (command["tool_kind"], command["item_status"]) == ("bash", "failed")
    assert command["content"][0]["tool_input"] == "echo out; exit 3"
    assert "out" in command["content"][0]["text"]
    assert write["content"] == [
        {
            "type": "file_ref",
            "tool_name": "Write",
            "call_id": write["item_id"],
            "file_path": "/workspace/new.txt",
            "file_action": "write",
        }
    ]
    status = user.json("status", "ws")
    assert messages[-1]["metadata"]["draft_tree"] == status["draft"]["tree"]
    assert messages[-1]["metadata"]["result"] == "Three."
    usage = status["usage"]
    assert (usage["calls"], usage["input_tokens"], usage["output_tokens"]) == (
        3,
        3 * INPUT_TOKENS,
        3 * OUTPUT_TOKENS,
    )


@pytest.mark.also_root
def test_ctrl_c_stops_the_turn_and_keeps_the_work(user, repo, model):
    model.script["Start"] = [bash("echo partial > half.txt; sleep 300; touch never.txt")]
    model.script["Go on"] = [Reply("Going on.")]
    user.new("--name", "ws")
    agent, terminal = user.start_on_terminal("paddock", "agent", "-w", "ws", "Start")
    until(lambda: user.inside("ws", "cat half.txt 2>/dev/null || true"))
    os.write(terminal, b"\x03")
    assert b"The work so far is kept" in read_until(terminal, b"paddock rm ws")
    assert agent.wait() == -signal.SIGINT  # So that a shell leaves its loop too.
    assert user.draft("ws") == {"half.txt": "added"}
    until(lambda: not user.inside("ws", SLEEPERS))
    assert "Going on." in user.paddock("agent", "-w", "ws", "Go on").stdout
    assert "half.txt" in history(model)


def test_stop_ends_a_turn_from_elsewhere(user, repo, model):
    model.script["Start"] = [
        bash("touch done.txt"),
        Reply("Thinking aloud", hold=threading.Event()),
    ]
    agent = user.start("paddock", "agent", "--name", "ws", "Start")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    assert "paddock stop ws" in user.refused("rm", "ws")

    assert "added    done.txt" in user.paddock("stop", "ws").stdout
    assert agent.wait() == 1
    ending = user.events("ws")[-1]
    assert ending["type"] == "turn.ended" and ending["message"]["metadata"]["stopped"]
    assert "No agent is at work" in user.paddock("stop", "ws").stdout
    # The call that was cut is on record too.
    until(lambda: user.json("status", "ws")["usage"]["calls"] == 2)


def test_a_second_message_continues_the_conversation(user, repo, model):
    model.script["Remember quince"] = [bash("touch one"), Reply("Noted.")]
    model.script["Second"] = [bash("touch two"), Reply("Again.")]
    user.paddock("agent", "--name", "ws", "Remember quince")
    process = agent_processes(user, "ws")
    user.inside("ws", "touch by-hand")

    endless = "€".encode() * (6 << 20)
    assert "at most 8 MiB" in user.refused("agent", "-w", "ws", "-", input=endless, status=2)
    user.paddock("agent", "-w", "ws", "-", input=b"Second\n")
    assert "quince" in history(model)
    assert len(process) == 1 and agent_processes(user, "ws") == process
    assert user.draft("ws") == {"one": "added", "two": "added"}

    user.paddock("engine", "stop")
    user.paddock("agent", "-w", "ws", "--model", "claude-haiku-4-5", "Third")
    assert "quince" in history(model) and "Again." in history(model)
    assert model.requests[-1].body["model"].startswith("claude-haiku-4-5")

    user.paddock("agent", "-w", "ws", "--new-session", "Fourth")
    assert "quince" not in history(model)
    assert [session["turns"] for session in user.json("status", "ws")["sessions"]] == [1, 3]


def test_the_turn_goes_on_when_its_client_dies(user, repo, model):
    hold = threading.Event()
    model.script["Work"] = [Reply("Beginning", "Bash", {"command": "touch late"}, hold=hold)]
    agent = user.start("paddock", "agent", "--name", "ws", "Work")
    read_until(agent.stdout.fileno(), b"Beginning")
    agent.kill()
    agent.wait()
    hold.set()
    until(lambda: user.events("ws")[-1]["type"] == "turn.ended")
    assert user.draft("ws") == {"late": "added"}


@pytest.mark.also_root
def test_killing_the_engine_in_a_turn_loses_nothing(user, repo, model):
    model.script["Begin"] = [bash("touch early"), Reply("Halfway", hold=threading.Event())]
    model.script["Finish"] = [bash("touch late")]
    agent = user.start("paddock", "agent", "--name", "ws", "Begin")
    read_until(agent.stdout.fileno(), b"Halfway")
    user.kill_engine()
    assert agent.wait() == 1 and b"the engine ended" in agent.stderr.read()

    assert user.json("status", "ws")["state"] == "paused"
    assert "error" in [event["type"] for event in user.events("ws")]
    assert "paddock keep ws" in user.refused("rm", "ws")
    for command in "status", "diff", "apply":
        done = user.paddock(command)
        assert "`paddock keep ws` adds it" in done.stdout + done.stderr
    user.paddock("agent", "-w", "ws", "--new-session", "Finish")
    assert not user.json("status")["unkept_turn"]
    assert user.draft("ws") == {"early": "added", "late": "added"}
    numbers = [event["message"]["sequence"] for event in user.events("ws")]
    assert numbers == list(range(1, len(numbers) + 1))


def test_after_a_power_cut_the_draft_and_the_conversation_come_back(user, repo, model):
    model.script["Remember quince"] = [bash("echo kept > kept.txt; git rm -q numbers.txt")]
    workspace = user.json("new", "--name", "ws")["workspace_id"]
    user.paddock("agent", "-w", "ws", "Remember quince")
    user.inside("ws", "touch unkept")
    user.kill_engine()
    # What the next boot would find: files that were never synced, sealed by another boot.
    user.sh(
        f"cd {user.state}; for s in sandboxes/{workspace} repos/*/checkouts/*; do "
        "ln -sfn another-boot $s/seal; find $s -name work -prune -o -name '*.txt' -type f -exec truncate -s0 {} +; done"
    )

    assert "made again from the draft" in user.paddock("agent", "-w", "ws", "Hello").stdout
    assert "quince" in history(model)
    assert user.inside("ws", "ls; cat kept.txt").split() == ["docs", "kept.txt", "src", "kept"]


def test_an_agent_that_dies_is_reported_with_its_work_kept(user, repo, model):
    model.script["Crash"] = [bash("touch before; kill -9 $PPID")]
    assert "Claude Code ended with status 137" in user.refused("agent", "--name", "ws", "Crash")
    assert user.draft("ws") == {"before": "added"}
    user.paddock("agent", "-w", "ws", "Again")


def test_a_silent_agent_is_ended(user, repo, model):
    user.write(user.home / "bin/claude", "#!/bin/sh\nexec sleep 300\n", "755")
    user.configure(agent={"silence": 1})
    path = {"env": {"PATH": f"{user.home}/bin:{user.env['PATH']}"}}
    user.new("--name", "ws")
    assert "said nothing for 1 s" in user.refused("agent", "-w", "ws", "Hello", **path)
    assert user.inside("ws", SLEEPERS) == ""


def test_a_passing_model_failure_is_retried(user, repo, model):
    model.failures = [529]
    model.script["Hello"] = [Reply("Here now.")]
    said = user.paddock("agent", "Hello").stdout
    assert "Trying again" in said and "Here now." in said


def test_an_agents_text_cannot_drive_the_terminal(user, repo, model):
    model.script["Hello"] = [bash("touch $'\\e]0;name\\a' # \x1b[2J", "red \x1b[31m \x9b \u202e")]
    screen = user.on_terminal("paddock", "agent", "Hello", env={"NO_COLOR": "1"})
    assert rb"red \x1b[31m \u009b \u202e" in screen
    assert b"\x1b" not in screen


def test_stopping_the_engine_keeps_a_running_turns_work(user, repo, model):
    model.script["Begin"] = [bash("touch early"), Reply("Halfway", hold=threading.Event())]
    agent = user.start("paddock", "agent", "--name", "ws", "Begin")
    read_until(agent.stdout.fileno(), b"Halfway")
    os.kill(user.engine_pid(), signal.SIGTERM)
    assert agent.wait() == 1 and b"The work so far is kept" in agent.stdout.read()
    assert user.draft("ws") == {"early": "added"}


def test_a_session_follows_the_agents_own_commands(user, repo, model):
    user.paddock("agent", "--name", "ws", "Old banana")
    assert "Usage by model" in user.paddock("agent", "-w", "ws", "/cost").stdout
    assert "Usage by model" not in user.paddock("agent", "-w", "ws", "/compact").stdout
    user.paddock("agent", "-w", "ws", "/clear")
    user.paddock("agent", "-w", "ws", "Remember quince")
    user.paddock("engine", "stop")
    user.paddock("agent", "-w", "ws", "Hello")
    assert "quince" in history(model) and "banana" not in history(model)


def test_the_agent_has_no_tool_that_acts_between_turns(user, repo, model):
    user.paddock("agent", "--name", "ws", "Hello")
    started = next(event for event in user.events("ws") if event["type"] == "session.started")
    tools = set(started["message"]["metadata"]["tools"])
    assert "Bash" in tools
    assert not tools & {"Monitor", "ScheduleWakeup", "CronCreate", "EnterWorktree"}
    assert "run_in_background" not in json.dumps(model.requests[0].body["tools"])


def test_the_turn_stops_when_its_reader_has_gone(user, repo, model):
    model.script["Work"] = [bash("sleep 300", "Beginning")]
    agent = user.start("paddock", "agent", "--name", "ws", "Work")
    agent.stdout.close()
    agent.wait()
    ending = until(lambda: [each for each in user.events("ws") if each["type"] == "turn.ended"])
    assert ending[0]["message"]["metadata"]["stopped"]
