"""Proposals, and who may put one in force."""

from scripted_model import Reply, bash

FILE = "[environment]\ncheck = test -e good\n"


def test_nothing_runs_until_a_person_has_approved_exactly_that(user, repo, model):
    user.write(".paddock.ini", FILE + "setup = touch ~/ran\n")
    model.script["Work"] = [bash("touch good")]
    said = user.paddock("agent", "--name", "ws", "Work").stdout
    assert "test -e good" in said and "paddock env approve ws" in said and "Check:" not in said
    assert "until a person approves" in user.refused("verify")
    assert [note["role"] for note in user.notes("ws", "command.started")] == []

    seen = user.json("env", "show")["proposed"]["id"]
    user.inside("ws", "echo 'host = files.example.com' >> .paddock.ini", "--keep")
    assert user.json("env", "propose")["proposed"]["id"] != seen
    assert "now another" in user.refused("env", "approve", "--id", seen[:12])
    approved = user.json("env", "approve")
    assert approved["proposed"] is None and approved["approved"]["hosts"] == ["files.example.com"]
    assert "no environment awaits" in user.refused("env", "approve")

    # Neither the file nor a new proposal changes what is in force.
    user.inside("ws", "rm good; printf '[environment]\\ncheck = true\\n' > .paddock.ini", "--keep")
    user.paddock("env", "propose")
    assert user.verify("ws", "failed")["steps"][-1]["command"] == "test -e good"


def test_an_agent_cannot_swap_a_proposal_between_its_reading_and_its_approval(user, repo, model):
    user.write(".paddock.ini", FILE)
    user.paddock("env", "propose", user.new("--name", "ws"))
    swap = Reply(tool="environment_propose", input={"checks": ["true"]})
    model.script["Work"] = [swap, swap, Reply("Done.")]
    user.paddock("agent", "-w", "ws", "--harness", "builtin", "Work")
    assert "has replaced" in user.refused("env", "approve")
    shown = user.json("env", "show")["proposed"]["id"]
    assert user.json("env", "approve", "--id", shown)["approved"]["checks"] == ["true"]


def test_an_approval_is_the_projects_and_a_callers_check_is_the_workspaces(user, repo):
    user.approve(user.new("--name", "first"), "--check", "echo project")
    user.paddock("rm", "first")
    user.paddock("engine", "stop")
    user.new("--name", "own", "--check", "echo own")
    user.approve("own", "--check", "echo changed")
    user.paddock("fork", "own", "--name", "copy")
    user.new("--name", "second", cwd=repo / "src")
    said = {name: user.verify(name)["steps"][0]["output"] for name in ("own", "copy", "second")}
    assert said == {"own": "changed\n", "copy": "changed\n", "second": "project\n"}

    user.approve(user.new("--name", "empty", "--empty"), "--check", "true")
    assert user.json("env", "show", user.new("--empty"))["approved"] is None


def test_hosts_and_variables_reach_every_sandbox_once_approved(user, repo, site):
    fetch = f"curl -sS http://{site.name}/; echo $MODE"
    user.inside(user.new("--name", "ws"), "touch unkept")
    user.paddock("env", "set", "--check", fetch, "--host", site.name, "--variable", "MODE=test")
    user.inside("ws", fetch, status=6)
    user.paddock("env", "approve")
    assert user.verify("ws")["steps"][0]["output"] == "hello\ntest\n"
    assert user.inside("ws", f"ls unkept; {fetch}") == "unkept\nhello\ntest\n"
    assert "starts again" in user.notes("ws", "notice")[0]["text"]
    user.inside(user.new("--no-network"), fetch, status=6)


def test_a_file_reads_the_same_however_it_was_saved_and_a_mistake_names_its_line(user, repo, model):
    untidy = "\ufeff# Ours\r\n[environment] \r\n\r\n  check=test -e good  \r\n; The end"
    ids = set()
    for text in FILE, untidy:
        user.write(".paddock.ini", text)
        ids.add(user.json("env", "propose", user.new())["proposed"]["id"])
    assert len(ids) == 1
    user.write(".paddock.ini", "[environment]\r\n\r\nchekc = true\r\n")
    assert "line 3" in user.paddock("agent", "--name", "ws", "Hello").stdout
    said = user.paddock("env", "propose", "ws", status=2).stderr
    assert ".paddock.ini" in said and "line 3" in said


def test_bad_input_changes_nothing(user, repo):
    user.new("--name", "ws")
    for arguments, words in [
        (["set"], "at least one --check"),
        (["set", "--check", " "], "check"),
        (["set", "--check", "true", "--host", "not a host"], "not a host"),
        (["set", "--check", "true\x1b[2K"], "control"),
        (["show", "--check", "true"], "no option --check"),
        (["list"], "show, propose, set or approve"),
    ]:
        assert words in user.refused("env", *arguments, status=2)
    assert "--agent" in user.refused("env", "propose")
    assert user.json("status")["environment"] == {"approved": None, "proposed": None}
    user.refused("new", "--check", "", status=2)
    assert len(user.json("ls")) == 1


def test_the_first_agent_in_a_project_offers_it_for_one_keypress(user, repo, model, terminal):
    user.write(".paddock.ini", FILE)
    model.script["Work"] = [bash("touch good"), Reply("Finished.")]
    terminal.open("agent", "--name", "ws", "Work")
    terminal.expect("[y/N]")
    assert "test -e good" in terminal.screen() and not model.requests
    terminal.keys("y")
    terminal.expect("ended with 0")
    assert "Check: passed" in terminal.screen()
    assert user.json("env", "show")["approved"]["checks"] == ["test -e good"]


def test_an_offer_that_was_declined_is_not_made_again(user, repo, model, terminal):
    user.write(".paddock.ini", FILE)
    terminal.open("agent", "Hello")
    terminal.expect("[y/N]")
    terminal.keys("Enter")
    terminal.expect("ended with 0")
    terminal.open("agent", "--name", "ws", "Hello")
    terminal.expect("ended with 0")
    assert "paddock env approve ws" in terminal.screen()
    assert user.json("env", "show", "ws")["approved"] is None
