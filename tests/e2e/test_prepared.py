"""A setup runs once for each key, and what it has left hides nothing."""

import json

import pytest

from driver import read_until, until
from images import bring, tar

# Each run leaves another number.
INSTALL = "mkdir -p out; cp lock out/installed; date +%N | tee out/run > ~/run"
SHOW = "cat out/installed out/run ~/run"


@pytest.fixture
def project(user, repo):
    user.sh("echo one > lock; git add lock; git commit -qm lock")
    user.approve(user.new("--name", "ws"), "--setup", INSTALL, "--input", "lock", "--check", SHOW)


def shown(check):
    return check["steps"][-1]["output"]


def layers(user):
    return list(user.state.glob("repos/*/layers/*"))


@pytest.mark.also_root
@pytest.mark.also_copied
def test_one_build_serves_work_and_checks_until_an_input_changes(user, project):
    first = user.verify("ws")
    assert [step["role"] for step in first["steps"]] == ["setup", "check"]
    assert user.inside("ws", SHOW) == shown(first) and not first["prepared"]["reused"]
    user.sh("echo more >> numbers.txt; git commit -qam more")
    user.paddock("engine", "stop")
    user.inside(user.new("--name", "other"), "echo mine | tee out/run ~/run > new", "--keep")
    again = user.verify("other")
    assert shown(again) == shown(first) and again["prepared"]["reused"]
    assert user.draft("other") == {"new": "added"}

    cold = user.verify("ws", "passed", "--cold")
    assert shown(first) != shown(cold) == shown(user.verify("ws"))
    user.sh("echo two > lock; git commit -qam lock")
    assert shown(user.verify(user.new("--name", "later"))).startswith("two\n")

    # What a workspace's files rest on stays, through a fork too.
    user.paddock("fork", "ws", "--name", "copy")
    for name in "ws", "other", "later":
        user.paddock("rm", name, "--force")
    user.paddock("engine", "stop")
    user.paddock("gc")
    assert user.inside("copy", SHOW) == shown(first) and len(layers(user)) == 1


def test_what_a_drafts_own_lock_file_built_is_never_shared(user, project):
    built = {}
    for name in "ws", user.new("--name", "other"):
        user.inside(name, "echo drafted > lock", "--keep")
        built[name] = shown(user.verify(name))
        assert built[name].startswith("drafted\n") and shown(user.verify(name)) == built[name]
    assert built["ws"] != built["other"]
    user.sh("echo drafted > lock; git commit -qam lock")
    assert shown(user.verify(user.new())) not in built.values()
    count = len(layers(user))
    user.paddock("rm", "other", "--force")
    until(lambda: len(layers(user)) == count - 1)


def test_a_setup_sees_only_its_inputs_or_else_the_whole_tree(user, repo, model):
    user.write("secret.log", "x")
    user.sh("mkdir ../data; touch ../data/fact")
    user.new("--name", "ws", "--include", "secret.log", "--mount", "../data:/data")
    look = "find . /data -name .git -prune -print -o -type f -print 2>/dev/null | sort"
    setup = ["--setup", f"{look}; env | grep -c API_KEY || true", "--check", "true"]
    user.approve("ws", *setup, "--input", "*.py")
    assert user.verify("ws")["steps"][0]["output"] == "./src/main.py\n0\n"

    user.approve("ws", *setup)
    seen = user.verify("ws")["steps"][0]["output"].split()
    assert "./numbers.txt" in seen and not {"./secret.log", "/data/fact"} & set(seen)
    assert user.verify("ws")["prepared"]["reused"]
    user.inside("ws", "echo >> docs/guide.md", "--keep")
    assert not user.verify("ws")["prepared"]["reused"]


def test_another_tool_on_the_path_is_another_key(user, repo):
    user.write("../bin/installer", "#!/bin/sh\necho old > installed\n", "755")
    user.env["PATH"] = f"{user.home}/bin:{user.env['PATH']}"
    user.new("--name", "ws", "--setup", "installer", "--check", "cat installed")
    assert shown(user.verify("ws")) == "old\n"
    user.write("../bin/installer", "#!/bin/sh\necho new > installed\n", "755")
    assert shown(user.verify("ws")) == "new\n"


def test_no_old_file_or_output_makes_a_broken_commit_pass(user, repo):
    user.write("Makefile", "app: main.sh\n\tcp main.sh app\n")
    user.write("main.sh", "exit 1\n")
    user.write("settings", "tracked\n")
    user.sh("git add .; git commit -qm broken")
    user.new("--name", "ws")  # Its checkout is now older than anything that the setup will make.
    stub = "echo 'exit 0' > main.sh; make; echo overwritten | tee settings > numbers.txt"
    inputs = ["--input", "Makefile", "--input", "settings"]
    check = "cat settings; head -1 numbers.txt; make -s; sh app"
    user.approve("ws", "--setup", stub, *inputs, "--check", check)
    assert shown(user.verify("ws", "failed")) == "tracked\n1\n"
    user.inside("ws", "echo true > main.sh", "--keep")
    assert user.verify("ws")["prepared"]["reused"]
    user.inside("ws", "rm numbers.txt", "--keep")
    user.verify("ws", "failed")


@pytest.mark.parametrize("outcome", ["true", "false"])
@pytest.mark.concurrent
def test_requests_at_once_share_one_build_and_a_failed_one_leaves_nothing(
    user, repo, site, outcome
):
    names = [user.new() for _ in range(3)]
    # It goes on once every one of them has begun.
    wait = f"until curl -sf http://{site.name}/files/go; do sleep 0.05; done; touch half; {outcome}"
    user.approve(names[0], "--setup", wait, "--host", site.name, "--check", "true")
    checks = [user.start("paddock", "verify", name, "--json") for name in names]
    until(lambda: all(user.notes(name, "check.started") for name in names))
    until(lambda: any(user.notes(name, "command.started") for name in names))
    site.pages["/files/go"] = (200, b"")
    records = [json.loads(each.communicate()[0]) for each in checks]
    assert {each["result"] for each in records} == {
        "passed" if outcome == "true" else "inconclusive"
    }
    started = [note for name in names for note in user.notes(name, "command.started")]
    assert [note["role"] for note in started].count("setup") == 1
    assert len(layers(user)) == (outcome == "true")
    until(lambda: not list((user.state / "engine.tmp").iterdir()))


@pytest.mark.concurrent
def test_a_build_that_one_caller_gives_up_is_taken_over(user, repo, site):
    names = [user.new() for _ in range(2)]
    wait = f"until curl -sf http://{site.name}/files/go; do sleep 0.05; done"
    user.approve(names[0], "--setup", wait, "--host", site.name, "--check", "true")
    first = user.start("paddock", "verify", names[0])
    read_until(first.stdout.fileno(), b"setup: until")
    second = user.start("paddock", "verify", names[1])
    read_until(second.stdout.fileno(), b"Checking")
    user.paddock("stop", names[0])
    site.pages["/files/go"] = (200, b"")
    assert (first.wait(), second.wait()) == (3, 0)


def test_a_setup_that_fails_stops_only_the_caller_who_gave_it(user, repo):
    said = user.refused("new", "--name", "ws", "--setup", "echo sorry; false", "--check", "ls made")
    assert "sorry" in said and "paddock retry ws" in said
    user.paddock("retry", "ws", "--setup", "touch made")
    user.verify("ws")
    user.approve(user.new("--name", "first"), "--setup", "exit 7", "--check", "true")
    assert "status 7" in user.notes(user.new(), "notice")[0]["text"]


def service(user, command, ready):
    text = (
        f"[environment]\ncheck = cat /tmp/up\n[service s]\ncommand = {command}\nready = {ready}\n"
    )
    user.write(".paddock.ini", text)
    user.paddock("env", "propose", user.new("--name", "ws"))
    user.paddock("env", "approve")


def test_a_service_starts_afresh_in_each_sandbox(user, repo):
    service(user, "date +%N > /tmp/up && exec sleep 300", "test -s /tmp/up")
    working = user.inside("ws", "cat /tmp/up; pgrep -x sleep >/dev/null")
    starts = {working, shown(user.verify("ws")), shown(user.verify("ws"))}
    assert user.inside("ws", "cat /tmp/up") == working
    user.paddock("engine", "stop")
    assert len(starts | {user.inside("ws", "cat /tmp/up")}) == 4


@pytest.mark.parametrize(
    ("command", "words"), [("echo no room && false", "no room"), ("sleep 300", "not ready after 1")]
)
def test_a_service_that_does_not_come_up_is_inconclusive(user, repo, command, words):
    user.configure(limits={"service": 1})
    service(user, command, "false")
    check = user.verify("ws", "inconclusive")
    assert words in shown(check) and check["steps"][-1]["role"] == "service"
    user.inside("ws", "true")
    assert "s did not start" in user.notes("ws", "notice")[-1]["text"]


def test_a_build_with_another_network_is_not_shared_but_may_use_the_usual_one(user, repo, site):
    # As an installer passes over an optional package.
    fetch = ["--setup", f"curl -s http://{site.name}/ > ~/got || true", "--check", "cat ~/got"]
    user.approve(user.new("--name", "open", "--allow", site.name), *fetch)
    assert shown(user.verify("open")) == "hello\n"
    assert shown(user.verify(user.new("--name", "usual"))) == ""
    user.approve("usual", *fetch, "--host", site.name)
    assert shown(user.verify(user.new("--name", "cut", "--no-network"))) == ""
    assert shown(user.verify("usual")) == "hello\n"
    assert shown(user.verify(user.new("--allow", site.other, "--no-network"))) == "hello\n"


def test_what_the_host_has_installed_in_the_project_does_not_stand_in_for_a_setup(user, repo):
    user.write(".gitignore", "node_modules/\n.venv/\n")
    user.write(".venv/pyvenv.cfg", "")
    for folder in "node_modules/.bin", ".venv/bin":
        user.write(f"{folder}/dropped", "#!/bin/sh\n", "755")
        user.env["PATH"] = f"{repo}/{folder}:{user.env['PATH']}"
    user.verify(user.new("--check", "dropped"))
    name = user.new("--setup", "! dropped", "--check", "dropped")
    assert user.verify(name, "inconclusive")["obstacle"]["cause"] == "program"


@pytest.mark.also_root
def test_what_a_setup_does_to_an_images_root_is_kept(user, repo, base):
    bring(user, tar(base))
    change = "echo new > /opt/tool; rm /opt/app/version"
    look = "cat /opt/tool; test ! -e /opt/app/version; echo spoilt > /opt/tool"
    user.new("--name", "ws", "--image", "small", "--setup", change, "--check", look)
    assert user.paddock("exec", "ws", "--", "sh", "-ec", look).stdout == "new\n"
    assert shown(user.verify("ws")) == shown(user.verify("ws")) == "new\n"


@pytest.mark.also_copied
def test_a_new_setup_replaces_the_old_result_and_leaves_the_draft_alone(user, repo):
    user.inside(user.new("--name", "ws"), "rm numbers.txt", "--keep")
    look = "cat made/version; ls made; test ! -e numbers.txt; cat docs/guide.md"
    for version in "1", "2":
        make = f"mkdir made; echo {version} | tee made/version numbers.txt docs > made/{version}"
        make += "; touch unreadable; chmod 0 unreadable; mkfifo pipe"
        user.approve("ws", "--setup", make, "--input", "*.py", "--check", look)
        expected = f"{version}\n{version}\nversion\nguide\n"
        assert user.inside("ws", look) == shown(user.verify("ws")) == expected
        user.paddock("keep", "ws")
        assert user.draft("ws") == {"numbers.txt": "deleted"}


def test_a_setup_that_lacked_an_input_reaches_the_working_sandbox_once_it_has_it(user, repo):
    given = ["--setup", "cp docs/guide.md ~/made", "--check", "true", "--input"]
    user.approve(user.new("--name", "ws"), *given, "src")
    user.inside("ws", "cat ~/made", status=1)
    user.approve("ws", *given, "docs")
    assert user.inside("ws", "cat ~/made") == "guide\n"


def test_a_draft_that_collides_with_the_setups_result_locks_nobody_out(user, project):
    user.inside("ws", "rm -r out; ln -s src out", "--keep")
    user.paddock("engine", "stop")
    user.sh(f"rm {user.state}/sandboxes/*/seal")  # As after a power cut.
    assert user.inside("ws", "readlink out") == "src\n"
    assert "not fully set up" in user.notes("ws", "notice")[0]["text"]
    assert "out" in user.verify("ws", "inconclusive")["obstacle"]["text"]
