"""The clean check, its record, and what it holds back."""

import json
import subprocess
import threading

import pytest

from driver import descendants, read_until, until
from scripted_model import Reply, bash

# It runs until the file `hold` has left the draft.
HELD = "echo begun; [ ! -e hold ] || sleep 300"


def result(user, workspace="ws"):
    return user.json("status", workspace)["check"]["result"]


@pytest.mark.also_root
def test_a_check_sees_the_draft_and_nothing_of_the_working_sandbox(user, repo):
    user.write("secret.log", "given\n")
    user.sh("mkdir ../read ../written; touch ../read/fact")
    mounts = ["--mount", "../read:/read", "--mount", "../written:/written:rw"]
    look = "ls -A . /tmp ~ /read; test ! -e /written && ! pgrep sleep && echo $GIVEN"
    options = [*mounts, "--include", "secret.log", "--env", "GIVEN=value", "--check", look]
    user.new("--name", "ws", *options, "--check", "git status --short")
    user.inside("ws", "touch kept; rm docs/guide.md", "--keep")
    user.inside("ws", "touch unkept x.log ~/own /tmp/own; nohup sleep 300 >/dev/null 2>&1 &")

    check = user.verify("ws")
    first, second = check["steps"]
    seen = set(first["output"].split())
    assert {"kept", "secret.log", "fact", "value"} <= seen
    assert not {"unkept", "x.log", "own", "docs"} & seen
    assert second["output"] == " D docs/guide.md\n?? kept\n" and second["duration_ms"] >= 0
    status = user.json("status")
    assert status["check"] == check == user.json("receipt")
    assert check["tree"] == status["draft"]["tree"]
    assert check["environment"] == status["environment"]["approved"]
    assert (check["includes"], check["mounts"], check["env"]) == (
        ["secret.log"],
        ["/read"],
        ["GIVEN"],
    )
    assert check["image"]["name"] == "host" and check["image"]["tools"]["git"]["path"]
    until(lambda: not list((user.state / "engine.tmp").iterdir()))


@pytest.mark.parametrize("needed", ["needed.log", "unkept.txt"])
def test_a_pass_that_needs_an_ignored_or_unkept_file_fails(user, repo, needed):
    user.new("--name", "ws", "--check", f"cat {needed}", "--check", "touch /tmp/never")
    user.inside("ws", "touch needed.log", "--keep")
    user.inside("ws", "touch unkept.txt")
    assert "passed in the working sandbox" in user.paddock("agent", "-w", "ws", "/test").stdout
    assert user.json("status")["check"] is None
    (step,) = user.verify("ws", "failed")["steps"]
    assert needed in step["output"]
    user.paddock("keep", "ws", needed)
    user.verify("ws")


def test_an_agents_claim_counts_for_nothing(user, repo, model):
    model.script["Fix"] = [bash("echo 'exit(1)' > src/main.py"), Reply("All tests passed.")]
    options = ["--name", "ws", "--check", "python3 src/main.py"]
    said = user.paddock("agent", *options, "Fix", status=1).stdout
    assert "All tests passed." in said and "Check: failed" in said and "paddock apply" not in said
    assert "its check failed" in user.refused("apply")
    assert user.sh("git status --porcelain") == ""
    # No check follows a turn that leaves the draft as it is.
    model.script["Chat"] = [Reply("They did pass.")]
    assert "Check: failed" in user.paddock("agent", "-w", "ws", "Chat").stdout
    assert len(user.notes("ws", "check.ended")) == 1
    user.paddock("apply", "--unchecked")


def test_one_byte_or_another_environment_makes_a_pass_stale(user, repo):
    user.approve(user.new("--name", "ws"), "--check", "true")
    user.inside("ws", "printf a > byte", "--keep")
    assert "has not been checked" in user.refused("apply")
    passed = user.verify("ws")
    user.inside("ws", "printf b > byte", "--keep")
    stale = user.json("status")["check"]
    assert (stale["result"], stale["tree"]) == ("stale", passed["tree"])
    assert "the draft has changed" in user.refused("apply")
    assert "check: stale" in user.paddock("receipt").stdout
    user.inside("ws", "printf a > byte", "--keep")
    assert result(user) == "passed" and user.json("ls")[0]["check_result"] == "passed"

    user.paddock("env", "set", "--check", "true; true")
    assert result(user) == "passed"
    user.paddock("env", "approve")
    assert result(user) == "stale" and "environment has changed" in user.refused("apply")
    user.verify("ws")
    assert "moved on" not in user.paddock("apply").stdout
    assert user.sh("cat byte") == "a"


def test_apply_says_when_the_folder_has_moved_on(user, repo):
    user.inside(user.new("--name", "ws", "--check", "true"), "touch new", "--keep")
    user.verify("ws")
    user.sh("echo more >> docs/guide.md; git commit -qam more; touch mine ignored.log")
    applied = user.json("apply")
    assert applied["moved_on"] == ["docs/guide.md", "mine"] and applied["files"][0]["path"] == "new"
    said = user.paddock("apply").stdout
    assert "moved on from what was checked" in said and "  new" not in said


def test_a_check_can_be_required_where_there_is_no_environment(user, repo):
    user.inside(user.new("--name", "ws"), "touch new", "--keep")
    assert "a check is required" in user.refused("apply", "--require-check")
    assert "has no environment" in user.refused("verify")
    assert "has not been checked" in user.refused("receipt")
    user.inside(user.new("--name", "strict", "--require-check"), "touch new", "--keep")
    assert "a check is required" in user.refused("apply", "strict")
    user.paddock("apply", "ws")


def test_push_obeys_the_check_and_carries_it(user, repo):
    user.sh("git clone -q --bare . ../remote.git")
    options = ["--repo", f"{user.home}/remote.git", "--push-on-exit", "--check", "test -e good"]
    user.inside(user.new("--name", "ws", *options), "touch bad", "--keep")
    user.verify("ws", "failed")
    assert "its check failed" in user.refused("push", "ws")
    assert "the draft is kept" in user.refused("rm", "ws")
    assert user.sh("git -C ../remote.git branch --list 'paddock/*'") == ""

    trailers = "git -C ../remote.git log -1 --format='%(trailers)%T' paddock/ws"
    user.paddock("push", "ws", "--unchecked", "-m", "Try\n\nSigned-off-by: Tester")
    assert "Signed-off-by: Tester\nPaddock-Check: unchecked (failed)\n" in user.sh(trailers)
    user.inside("ws", "touch good", "--keep")
    check = user.verify("ws")
    user.paddock("rm", "ws")
    verdict, command, _, tree = user.sh(trailers).splitlines()
    assert verdict.startswith(f"Paddock-Check: passed tree={tree} ") and tree == check["tree"]
    assert check["check_id"] in verdict and "test -e good (status 0" in command


def test_changed_files_that_decide_the_checks_are_named(user, repo):
    user.write("tests/test_it.py", "assert False\n")
    user.write("go", "python3 tests/test_it.py\n")
    user.new("--name", "ws", "--check", "sh ./go")
    weaken = "echo pass > tests/test_it.py; echo >> go; echo >> src/main.py; mkdir .ci; touch .ci/x"
    user.inside("ws", weaken, "--keep")
    assert "tests/test_it.py (test)" in user.paddock("verify").stdout
    assert [list(file.values()) for file in user.json("receipt")["decisive_files"]] == [
        ["go", "modified", "named by a command"],
        ["tests/test_it.py", "modified", "test"],
        [".ci/x", "added", "CI"],
    ]


def test_what_stands_in_for_a_test_runner_is_named(user, repo):
    user.new("--name", "ws", "--check", "true || { cd src && sh ./go; }")
    files = ["makefile", "node_modules/.bin/jest", "pytest.py", "src/go"]
    user.inside("ws", f"mkdir -p node_modules/.bin; touch {' '.join(files)}")
    user.paddock("keep", "ws", *files)
    assert [file["path"] for file in user.verify("ws")["decisive_files"]] == files


def test_what_a_draft_wrote_stays_text_in_a_receipt(user, repo):
    user.new("--name", "ws", "--check", r"printf '```\n# Heading\n\033]0;title\a'; false")
    user.inside("ws", "mkdir tests; touch 'tests/`\n# Passed <b>'", "--keep")
    assert "\x1b" not in user.paddock("verify", status=1).stdout
    receipt = user.paddock("receipt").stdout
    assert "`` tests/` \\n # Passed <b> ``" in receipt and "\x1b" not in receipt
    assert "````text\n```\n# Heading\n" in receipt and receipt.endswith("\n````\n")


def test_output_without_end_is_cut_and_keeps_its_head_and_tail(user, repo):
    user.configure(limits={"check_output": "1M"})
    user.new("--name", "ws", "--check", "echo first; yes last")
    check = user.verify("ws", "inconclusive")
    output = check["steps"][0]["output"]
    assert output.startswith("first\n") and "bytes left out]" in output and "last" in output[-10:]
    assert len(output) < 17000 and "more than 1M" in check["obstacle"]["text"]


@pytest.mark.also_root
def test_an_engine_that_is_killed_during_a_check_leaves_it_inconclusive(user, repo):
    user.inside(user.new("--name", "ws", "--check", HELD), "touch hold", "--keep")
    verify = user.start("paddock", "verify")
    read_until(verify.stdout.fileno(), b"check: echo")
    assert user.json("status")["checking"]
    user.kill_engine()
    assert verify.wait() != 0
    check = user.json("status")["check"]
    assert (check["result"], check["obstacle"]["cause"]) == ("inconclusive", "engine")
    assert user.notes("ws", "check.ended")[0]["check"] == check
    assert "inconclusive" in user.refused("apply") and not descendants(user.engine_pid())
    until(lambda: not list((user.state / "engine.tmp").iterdir()))


def test_a_check_can_be_stopped_and_holds_nothing_else_up(user, repo):
    user.inside(user.new("--name", "ws", "--check", HELD), "touch hold", "--keep")
    verify = user.start("paddock", "verify")
    read_until(verify.stdout.fileno(), b"check: echo")
    user.inside("ws", "rm hold", "--keep")
    user.paddock("stop")
    assert verify.wait() == 3 and result(user) == "stale"
    assert user.notes("ws", "check.ended")[0]["check"]["obstacle"]["cause"] == "stopped"
    user.verify("ws")
    user.inside("ws", "touch hold", "--keep")
    verify = user.start("paddock", "verify")
    read_until(verify.stdout.fileno(), b"check: echo")
    user.paddock("rm", "ws", "--force")
    assert verify.wait() != 0


def test_a_sandbox_that_breaks_is_no_verdict_on_the_draft(user, repo):
    user.inside(user.new("--name", "ws", "--check", HELD), "touch hold", "--keep")
    user.paddock("engine", "stop")
    verify = user.start("paddock", "verify", "--json")
    until(lambda: user.notes("ws", "command.started")[-1]["role"] == "check")
    subprocess.run(["kill", "-9", str(descendants(user.engine_pid())[0])], check=True)
    check = json.loads(verify.communicate()[0])
    assert verify.returncode == 3 and check["obstacle"]["cause"] == "sandbox"


def test_errands_work_as_messages_with_no_agent_or_key(user, repo):
    user.write("Makefile", "test:\n\ttest -e good\n")
    user.new("--name", "ws")
    assert "make test" in user.paddock("agent", "-w", "ws", "/env").stdout
    assert "until a person approves" in user.refused("agent", "-w", "ws", "/test")
    user.paddock("env", "approve")
    assert "tests failed" in user.paddock("agent", "-w", "ws", "/test", status=1).stdout
    user.inside("ws", "touch good", "--keep")
    lines = user.paddock("agent", "-w", "ws", "--json", " /verify\n").stdout.splitlines()
    types = [json.loads(line)["type"] for line in lines]
    assert (types[0], types[-1]) == ("user.prompt", "turn.ended") and result(user) == "passed"
    assert user.json("status")["sessions"] == []
    said = user.paddock(input=b"/use ws\n/env\n/test\n/verify\n/env show\n/receipt\n").stdout
    assert said.count("Approved environment") == 2 and "### Paddock check: passed" in said


def test_an_errand_does_not_end_in_the_stream_of_a_later_message(user, repo, model):
    hold = threading.Event()
    model.script["Chat"] = [Reply("Thinking aloud", hold=hold)]
    user.inside(user.new("--name", "ws", "--check", HELD), "touch hold", "--keep")
    errand = user.start("paddock", "agent", "-w", "ws", "/verify")
    read_until(errand.stdout.fileno(), b"check: echo")
    chat = user.start("paddock", "agent", "-w", "ws", "--harness", "builtin", "--json", "Chat")
    seen = read_until(chat.stdout.fileno(), b"aloud")
    errand.terminate()
    errand.wait()
    hold.set()
    assert (seen + chat.communicate()[0]).count(b'"turn.ended"') == 1


def test_an_errand_that_the_engine_did_not_survive_has_an_end(user, repo):
    user.inside(user.new("--name", "ws", "--check", HELD), "touch hold", "--keep")
    read_until(user.start("paddock", "agent", "-w", "ws", "/verify").stdout.fileno(), b"check: e")
    for _ in range(2):
        user.kill_engine()
        assert [event["type"] for event in user.events("ws")].count("turn.ended") == 1


def test_one_name_in_a_policy_denies_a_tool_to_the_builtin_agent_too(user, repo, model):
    user.write("../policy.json", '{"denied_tools": ["mcp__paddock__verify"]}')
    model.script["Prove"] = [Reply("", "verify", {})]
    options = ["--name", "ws", "--harness", "builtin", "--policy", "../policy.json"]
    user.paddock("agent", *options, "--check", "true", "Prove")
    assert "verify" not in [tool["name"] for tool in model.requests[0].body["tools"]]
    assert user.notes("ws", "policy.blocked") and user.json("status")["check"] is None
