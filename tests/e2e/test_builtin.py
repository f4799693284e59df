"""What is the builtin agent's own. test_agents.py has what it shares with the others."""

import json
import os
import threading

import pytest

from driver import KEY, descendants, read_until, until
from scripted_model import Handler, Reply, bash, write
from test_agents import PICTURE, ending, messages, results, sent
from test_repair import CHECK, REPAIR, story

pytestmark = pytest.mark.only(files="layers", streams="pass")
both_protocols = pytest.mark.parametrize("name", ["claude-opus-5", "gpt-5"])
BEGIN = ["agent", "--name", "ws"]
GO_ON = ["agent", "-w", "ws"]


@pytest.fixture(autouse=True)
def no_agent_installed(user, repo, both_keys):
    user.env["PATH"] = f"{user.installation.bin}:{user.home}/bin"
    tools = "bash sh git mkdir dirname cat chmod ln seq sleep touch readlink setsid"
    user.sh(
        f"mkdir ~/bin; for tool in {tools}; do ln -s $(type -P $tool) ~/bin; done",
        env={"PATH": "/usr/bin:/bin"},
    )


@pytest.fixture
def canned(model):
    """Answers, as (status, headers, body), that the next requests get before the script's."""
    answers = []

    class Canned(Handler):
        def given_key(self):
            return super().given_key() or self.server.key  # As a local server, which wants none.

        def send_stream(self, *scripted):
            if not answers:
                return super().send_stream(*scripted)
            status, headers, body = answers.pop(0)
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for header, value in (headers | {"Content-Length": len(data)}).items():
                self.send_header(header, value)
            self.end_headers()
            return self.wfile.write(data)

    model.RequestHandlerClass = Canned
    return answers


def refusal(status, message, headers=None, **more):
    return status, headers or {}, {"error": {"message": message, **more}}


def stream(*events):
    lines = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return 200, {"Content-Type": "text/event-stream"}, lines


def read(path, **more):
    return Reply("", "Read", {"file_path": path, **more})


def edit(path, old, new, **more):
    return Reply("", "Edit", {"file_path": path, "old_string": old, "new_string": new, **more})


def together(first, *more):
    first.more = list(more)
    return first


def told(model):
    """The results in the latest request, which must pair with its calls as providers demand."""
    awaited, found = [], []
    for message in model.requests[-1].body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        answers = [(b["tool_use_id"], b["content"]) for b in blocks if "tool_use_id" in b]
        if message["role"] == "tool":
            answers = [(message["tool_call_id"], message["content"])]
        for call, text in answers:
            assert call == awaited.pop(0)
            found.append(text)
        assert not awaited or message["role"] == "tool"
        awaited += [each["id"] for each in message.get("tool_calls", blocks) if "id" in each]
    assert not awaited
    return found


def states(user):
    return messages(user, "runtime.state")


def retries(user):
    return [each["metadata"] for each in messages(user, "api.retry")]


def test_it_is_the_default_until_another_agent_is_installed(user, model):
    def agent():
        return next(c["detail"] for c in user.json("doctor")["checks"] if c["name"] == "agent")

    assert "builtin" in agent()
    attach, screen = user.start_on_terminal("paddock", "attach")
    read_until(screen, b"no terminal interface")
    assert attach.wait() == 2
    os.close(screen)
    assert "builtin agent" in user.refused("agent", "--own-login", "Hi", status=2)
    keyless = dict.fromkeys(name for name in user.env if name.endswith(("_KEY", "_URL")))
    assert "no model key" in user.refused("agent", "Hi", env=keyless)
    assert user.json("ls") == []
    user.write(user.home / "bin/opencode", "#!/bin/sh\necho the third\n", "755")
    assert agent() == "the third"


def test_a_message_that_needs_no_tool_needs_no_sandbox(user, model):
    user.write("docs/rules.md", "Indent with thistles.\n")
    user.write("src/CLAUDE.md", "Name things after birds.\n")
    user.sh("ln -s docs/rules.md AGENTS.md")
    user.new("--name", "ws", cwd=user.cwd / "src")
    user.paddock("engine", "stop")
    before = states(user)
    user.paddock(*GO_ON, "Hello")
    assert states(user) == before
    assert user.json("engine", "status")["sandboxes"] == 0
    (request,) = model.requests
    assert "thistles" in sent(model) and "birds" in sent(model)
    assert request.body["model"] == "claude-sonnet-5-5" and request.headers["anthropic-version"]
    assert sent(model).count("cache_control") == 2


def test_a_new_workspace_starts_no_sandbox_until_something_needs_one(user, model):
    user.write("secret.log", "given\n")
    said = user.paddock(*BEGIN, "--include", "secret.log", "--check", "cat secret.log", "Hello")
    assert "Check" not in said.stdout and not descendants(user.engine_pid())
    assert "active" not in [each["metadata"]["runtime_state"] for each in states(user)]
    assert user.verify("ws")["steps"][0]["output"] == "given\n"
    assert user.json("status")["sandbox"] == "none"
    assert user.inside("ws", "cat secret.log") == "given\n"
    assert states(user)[-1]["metadata"]["runtime_state"] == "active"


@both_protocols
def test_a_false_claim_is_caught_repaired_proved_and_applied(user, model, name):
    model.script["Work"] = [together(write("wrong", ""), bash("touch good")), Reply("All pass.")]
    model.script[REPAIR] = [Reply("", "keep", {"paths": ["good"]}), Reply("", "verify")]
    model.decide("repair", "A file was not kept.")
    said = user.paddock(*BEGIN, "--model", name, "--check", CHECK, "Work").stdout
    assert said.index("All pass.") < said.index("good is missing") < said.index("Repair 1 of 2")
    assert "Check: passed" in said and "Paddock check: passed" in told(model)[-1]
    assert story(user) == "message failed repair1 passed retry0"
    assert sum(request.is_for_decision for request in model.requests) == 1
    assert len({(request.path, request.body["model"]) for request in model.requests}) == 1
    assert user.json("status")["usage"]["calls"] == len(model.requests)
    assert user.json("apply")["files"] == user.json("status")["draft"]["files"]
    user.paddock("undo")
    assert user.draft("ws") == {"wrong": "added"} and "check failed" in user.refused("apply")


def test_a_repair_that_gets_no_answer_leaves_the_workspace(user, model):
    model.script["Work"] = [write("wrong", "")]
    model.script[REPAIR] = [Reply("", "drop", {"paths": ["wrong"]})]
    model.decide("repair")
    model.decide("repair")
    user.configure(builtin={"retries": 0})
    whole = model.next_decision

    def decide():
        if len(model.decisions) == 1:
            model.failures.append(500)
        return whole()

    model.next_decision = decide
    assert "status 500" in user.refused(*BEGIN, "--check", CHECK, "Work")
    assert story(user) == "message failed repair1 retry1 failed repair2"


def test_another_sessions_unfinished_work_is_not_repaired(user, model):
    hold = threading.Event()
    model.script["Slow"] = [write("half", ""), Reply("Thinking aloud", hold=hold)]
    model.script["Quick"] = [write("other", "")]
    model.decide("repair")
    slow = user.start("paddock", *BEGIN, "--check", "[ ! -e half ]", "Slow")
    read_until(slow.stdout.fileno(), b"Thinking aloud")
    said = user.paddock(*GO_ON, "--new-session", "Quick", status=1).stdout
    assert "another agent is at work" in said and story(user) == "message message failed"
    model.script[REPAIR] = [Reply("", "drop", {"paths": ["half"]})]
    hold.set()
    assert slow.wait() == 0 and story(user).endswith("failed repair1 retry0 passed")


def test_undo_leaves_what_others_kept_during_the_turn(user, model):
    hold = threading.Event()
    late = Reply("Thinking aloud", "Write", {"file_path": "late", "content": ""}, hold=hold)
    model.script["Slow"] = [write("early", ""), late]
    user.inside(user.new("--name", "ws"), "touch unkept")
    agent = user.start("paddock", *GO_ON, "Slow")
    read_until(agent.stdout.fileno(), b"Thinking aloud")
    user.inside("ws", "touch mine")
    user.paddock("keep", "ws", "mine")
    hold.set()
    assert agent.wait() == 0 and "mine" not in user.paddock("diff", "--turn", "1").stdout
    user.paddock("undo")
    assert user.draft("ws") == {"mine": "added"}
    assert user.inside("ws", "echo *") == "docs mine numbers.txt src unkept\n"


def test_files_change_only_where_they_are_edited(user, model):
    user.write("run.sh", "echo one\n", "755")
    user.write("dos.txt", b"a\r\nb\r\nc\r\n")
    user.write("latin.txt", b"caf\xe9\nold\n")
    user.write("blob", b"\0\1")
    user.sh("ln -s docs manual; ln -s manual/guide.md guide; ln -s loop loop")
    calls = {
        "kept it": edit("run.sh", "one", "two"),
        "dos.txt, and kept": edit("/workspace/dos.txt", "a\nb", "a\nx\ny"),
        "latin.txt, and kept": edit("latin.txt", "old", "new"),
        "/workspace/docs/guide.md": write("guide", "linked\n"),
        "/workspace/docs/deep/er": write("manual/deep/er", ""),
        "NOT in the draft: ignored": write("notes.log", "x"),
        "outside the project": write("/tmp/scratch", "x"),
        "part of a .git": write(".git/scratch", "x"),
        "3\t3\n4\t4\n[The file has 20 lines. Go on with offset 5": read(
            "numbers.txt", offset=3, limit="2"
        ),
        "12 times": edit("numbers.txt", "1", "one"),
        "not in the file": edit("numbers.txt", "absent", "x"),
        "not UTF-8": read("latin.txt"),
        "binary": read("blob"),
        "no file at /workspace/src": read("src"),
        "too many links": read("loop"),
        "no regular file": write("/dev/null", "x"),
        "cannot write": write("/usr/made", "x"),
        "needs the string `content`": Reply("", "Write", {"file_path": "x"}),
        "no tool called Knit": Reply("", "Knit"),
    }
    model.script["Go"] = [together(*calls.values())]
    user.paddock(*BEGIN, "Go")
    for expected, result in zip(calls, told(model), strict=True):
        assert expected in result
    changed = dict.fromkeys(["run.sh", "dos.txt", "latin.txt", "docs/guide.md"], "modified")
    assert user.draft("ws") == changed | {"docs/deep/er": "added"}
    user.paddock("apply", "ws")
    assert user.sh("./run.sh; readlink guide; cat guide") == "two\nmanual/guide.md\nlinked\n"
    assert (user.cwd / "dos.txt").read_bytes() == b"a\r\nx\r\ny\r\nc\r\n"
    assert (user.cwd / "latin.txt").read_bytes() == b"caf\xe9\nnew\n"


def test_the_policy_judges_what_a_link_leads_to(user, model):
    user.new("--name", "ws")
    user.inside("ws", "echo quince > .env; ln -s .env notes")
    model.script["Go"] = [read("notes")]
    user.paddock(*GO_ON, "Go")
    assert "quince" not in sent(model) and len(user.notes("ws", "policy.blocked")) == 1


def test_a_command_is_bounded_and_keeps_nothing(user, model):
    user.configure(limits={"command": 1})
    endless = {"command": "echo begun; sleep 300", "timeout": 600_000}
    model.script["Go"] = [together(bash("touch made; seq 200000"), Reply("", "Bash", endless))]
    user.paddock(*BEGIN, "Go")
    long, killed = told(model)
    assert long.startswith("1\n2\n") and long.endswith("200000\n") and len(long) < 20_000
    assert killed == "begun\n\n[Killed at its time limit of 2 seconds.]"
    assert user.draft("ws") == {}
    assert [each["path"] for each in user.notes("ws", "draft.kept")[-1]["left_out"]] == ["made"]


def test_it_has_the_workspaces_tools(user, model):
    model.script["Go"] = [
        bash("touch wanted stray"),
        Reply("", "keep", {"paths": ["wanted"]}),
        Reply("", "keep", {"paths": ["absent"]}),
    ]
    user.paddock(*BEGIN, "Go")
    assert {"verify", "run_tests"} < {tool["name"] for tool in model.requests[0].body["tools"]}
    assert [each["item_status"] for each in results(user)] == ["completed", "completed", "failed"]
    assert user.draft("ws") == {"wanted": "added"}


@both_protocols
def test_a_cut_or_malformed_answer_is_told_back(user, model, name):
    model.script["Stumble"] = [
        Reply("", "Bash", source='{"command": touch}'),
        Reply("", "Write", source='{"file_path": "half", "content": "ha', truncated=True),
        Reply("To begin", truncated=True),
    ]
    user.paddock(*BEGIN, "--model", name, "Stumble")
    malformed, cut = told(model)
    assert "not a JSON object" in malformed and "length limit" in cut
    assert "answer was cut" in sent(model) and user.draft("ws") == {}


@both_protocols
def test_a_stopped_or_killed_turn_leaves_a_history_to_go_on_from(user, model, name):
    model.script["Begin"] = [Reply("Half a thought", hold=threading.Event())]
    model.script["Run"] = [together(bash("echo quince"), bash("touch begun; sleep 300"), bash(":"))]
    turn = user.start("paddock", *BEGIN, "--model", name, "Begin")
    read_until(turn.stdout.fileno(), b"Half a thought")
    user.paddock("stop", "ws")
    for cut in lambda: user.paddock("stop", "ws"), user.kill_engine:
        user.inside("ws", "/bin/rm -f begun")
        user.start("paddock", *GO_ON, "Run")
        until(lambda: user.inside("ws", "[ ! -e begun ] || echo yes"))
        cut()
    user.paddock(*GO_ON, "Hello")
    expected = ["quince", "was stopped", "not made", "quince", "run in part", "was stopped"]
    for part, result in zip(expected, told(model), strict=True):
        assert part in result
    assert "Half a thought" in sent(model)


def test_reasoning_goes_back_only_to_the_model_that_did_it(user, model):
    model.script["Go"] = [Reply("Well.", thinking="pondering")]
    user.paddock(*BEGIN, "--per-message", "Go")
    user.paddock(*GO_ON, "Hello")
    signed = {"type": "thinking", "thinking": "pondering", "signature": "scripted"}
    assert model.requests[-1].body["messages"][1]["content"][0] == signed
    user.paddock(*GO_ON, "--model", "anthropic/other", "Hello")
    assert "Well." in sent(model) and "pondering" not in sent(model)
    assert model.requests[-1].path == "/v1/messages"


def test_each_message_can_have_a_fresh_sandbox(user, model):
    model.script["First"] = [together(write("kept", "1"), bash("touch unkept"))]
    model.script["Second"] = [bash("echo *kept")]
    user.paddock(*BEGIN, "--per-message", "First")
    user.paddock(*GO_ON, "Second")
    assert told(model)[2:] == ["kept\n"]
    user.paddock("undo", "ws")
    user.paddock("undo", "ws")
    assert user.draft("ws") == {}


def test_the_step_limit_ends_a_turn(user, model):
    user.configure(builtin={"steps": 2})
    model.script["Go"] = [write("one", "1"), write("two", "2"), write("three", "3")]
    assert "limit of 2 steps" in user.refused(*BEGIN, "--check", "false", "Go")
    assert user.draft("ws") == {"one": "added", "two": "added"}
    model.script["Well?"] = [Reply("All tests pass.")]
    assert "Check: none yet" in user.paddock(*GO_ON, "Well?").stdout


def test_what_passes_is_tried_again_and_nothing_else(user, model, canned):
    text = {"type": "content_block_start", "content_block": {"type": "text", "text": "Lost"}}
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": f"Busy {KEY}"}}
    canned += [
        stream(text, overloaded),
        refusal(429, "Slow", {"retry-after-ms": "7"}),
        stream(text),
    ]
    user.paddock(*BEGIN, "Hello")
    assert [each["error_status"] for each in retries(user)] == [None, 429, None]
    assert retries(user)[1]["retry_delay_ms"] == 7 and "Busy [key]" in retries(user)[0]["error"]
    assert "Lost" not in sent(model)

    user.configure(builtin={"retries": 1})
    for final in (
        [refusal(429, "Pay up", type="insufficient_quota")],
        [refusal(500, "Pay up", {"x-should-retry": "false"})],
        [refusal(529, "Pay up", {"retry-after-ms": "1"})] * 2,
    ):
        canned += final
        assert "Pay up" in user.refused(*GO_ON, "Again") and not canned
    assert len(retries(user)) == 4

    canned.append(refusal(429, "Slow", {"retry-after": "200"}))
    user.start("paddock", *GO_ON, "Again")
    until(lambda: len(retries(user)) == 5)
    user.paddock("stop", "ws")
    assert ending(user, 5)["metadata"]["stopped"]


def test_a_long_history_is_shortened(user, model, canned):
    model.script["Count"] = [bash(f"echo step-{i}; seq 3000") for i in range(5)]
    user.paddock(*BEGIN, "Count for the quince")
    whole = len(sent(model))
    canned.append(refusal(400, "prompt is too long: 9 tokens > 8 maximum"))
    user.paddock(*GO_ON, "Hello")
    assert len(sent(model)) < whole * 0.7 and len(told(model)) == 5 and retries(user) == []

    user.configure(builtin={"context": 6000})
    user.paddock(*GO_ON, "Hello again")
    assert len(sent(model)) < 6000 * 4 and "quince" in sent(model)
    canned += [refusal(400, "the request exceeds the available context size")] * 30
    assert "no shorter" in user.refused(*GO_ON, "Once more")


def test_a_local_server_needs_no_key_and_may_have_quirks(user, model, canned):
    for variable in "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL":
        del user.env[variable]
    user.write(user.home / "red.png", PICTURE)
    calls = [{"function": {"name": "bash", "arguments": {"command": f"echo {i}"}}} for i in "ab"]
    canned += [
        refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        refusal(400, "Extra inputs are not permitted: stream_options"),
        refusal(400, "To use function tools, set reasoning_effort to 'none'."),
        refusal(500, "image input is not supported"),
        stream({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]}),
        (200, {}, {"choices": [{"message": {"content": "Whole."}}]}),
    ]
    user.paddock(*BEGIN, "--model", "qwen3:8b", "--attach", user.home / "red.png", "Go")
    first, *_, last = model.requests
    assert "authorization" not in first.headers and first.body["max_tokens"]
    assert last.body["max_completion_tokens"] and last.body["reasoning_effort"] == "none"
    assert "iVBORw0KGgo" not in sent(model) and "stream_options" not in last.body
    assert told(model) == ["a\n", "b\n"] and len(results(user)) == 2
    assert ending(user, 1)["metadata"]["result"] == "Whole."
    assert user.json("status")["usage"]["estimated"]

    canned.append((200, {}, "<html>Sign in</html>"))
    assert "OPENAI_BASE_URL" in user.refused(*GO_ON, "Hello")


def test_a_wrong_key_or_address_leaves_nothing(user, model):
    assert "refused the model key" in user.refused(*BEGIN, "Hi", env={"ANTHROPIC_API_KEY": "wrong"})
    model.failures = [404]
    assert "no such path or model" in user.refused(*BEGIN, "Hi")
    assert len(model.requests) == 2 and user.json("ls") == []
