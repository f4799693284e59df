"""new, ls, status, rm, doctor and help."""

import re

import pytest

from driver import read_until, until


def test_status_has_the_promised_fields(user, repo):
    user.inside(user.new("--name", "ws"), "echo x > new; rm numbers.txt", "--keep")
    status = user.json("status", "ws")
    assert (status["workspace_name"], status["state"], status["check"]) == ("ws", "active", None)
    assert re.fullmatch(r"[0-9a-f-]{36}", status["workspace_id"])
    assert re.fullmatch(r"[0-9a-f]{40}", status["draft"]["tree"])
    assert status["draft"]["files"] == [
        {"path": "new", "status": "added"},
        {"path": "numbers.txt", "status": "deleted"},
    ]
    assert re.search(
        rf"^ws +\w{{8}} +active +pending +- +\d+K +\w+ +main +{repo}$",
        user.paddock("ls").stdout,
        re.M,
    )
    assert "$ bash" in user.paddock("events").stdout


def test_a_workspace_is_found_by_name_id_prefix_or_folder(user, repo):
    assert "has no workspace" in user.refused("status")
    made = user.json("new", "--name", "one")
    identifier = made["workspace_id"]
    for words in [["one"], [identifier], [identifier[:6]], []]:
        assert user.json("status", *words, cwd=repo / "src")["workspace_id"] == identifier
    assert user.paddock("exec", "--", "echo", "one").stdout == "one\n"

    user.sh("git init -q nested")
    assert "has no workspace" in user.refused("status", cwd=repo / "nested")
    user.new("--name", "two")
    assert "2 workspaces: one, two" in user.refused("status", status=2)
    assert "already a workspace called two" in user.refused("new", "--name", "two")
    assert user.inside("two", "echo intact") == "intact\n"


@pytest.mark.also_root
def test_rm_guards_a_draft_and_gives_the_disk_back(user, repo):
    user.inside(user.new("--name", "applied"), "touch a", "--keep")
    user.inside(user.new("--name", "pending"), "touch b", "--keep")
    user.inside(
        "pending", "mkdir -p ~/$(printf 'd/%.0s' $(seq 700)) locked/x; chmod 0 locked; sleep 300 &"
    )
    assert "--force" in user.refused("rm", "applied")
    user.paddock("apply", "applied")
    user.paddock("rm", "applied")
    user.paddock("rm", "pending", "--force")
    assert user.json("ls") == []
    until(lambda: all(str(name).startswith("repos/") for name in user.leftovers()))
    user.sh(f"for r in {user.state}/repos/*/*.git; do git -C $r fsck; done")


def test_checkouts_are_shared_and_unused_ones_removed(user, repo):
    def checkouts():
        return {path.name for path in user.state.glob("repos/*/checkouts/*")}

    commit = "git commit -qm next --allow-empty; git rev-parse HEAD"
    first = user.sh(commit).strip()
    held = [user.new(), user.new()]
    user.inside(held[0], "echo changed > numbers.txt")
    assert user.inside(held[1], "head -n 1 numbers.txt") == "1\n"
    for _ in range(2):
        latest = user.sh(commit).strip()
        user.throwaway("true")
    until(lambda: checkouts() == {first, latest})


@pytest.mark.also_root
def test_doctor_tries_each_part(user, model):
    checks = {check["name"]: check for check in user.json("doctor")["checks"]}
    tried = ["git", "sandbox", "files", "network", "registries", "terminal", "policy", "agent"]
    assert {checks[name]["status"] for name in [*tried, "model key"]} == {"ok"}
    assert "Claude Code" in checks["agent"]["detail"]
    assert ("overlayfs" in checks["files"]["detail"]) == (user.files == "layers")
    user.configure(agent={"harness": "claude-code"})
    bare = {"PATH": f"{user.installation.bin}:/usr/bin:/bin", "ANTHROPIC_API_KEY": None}
    said = user.paddock("doctor", env=bare).stdout
    assert "npm install -g" in said and "Set ANTHROPIC_API_KEY" in said
    user.configure(network={"divert": "off"})
    assert re.search("warning +network +works without nftables", user.paddock("doctor").stdout)
    until(lambda: user.leftovers() == [])


@pytest.mark.only_full
@pytest.mark.only(identity="rootless", files="layers", streams="pass")
def test_doctor_goes_on_without_a_package_managers_answer(user):
    user.write(user.home / "bin/npm", "#!/bin/sh\nexec sleep 600\n", "755")
    path = f"{user.home}/bin:{user.installation.bin}:/usr/bin:/bin"
    assert "npm uses an unknown one" in user.paddock("doctor", env={"PATH": path}).stdout


def test_doctor_prints_an_apparmor_profile_for_this_installation(user):
    profile = user.paddock("doctor", "--apparmor").stdout
    assert f'profile paddock "{user.installation.bin}/paddock-guest"' in profile
    assert "userns," in profile and user.engine_pid() is None


def test_every_command_has_help_with_an_example(user):
    commands = re.findall(r"^  (\w+) +[A-Z]", user.paddock("--help").stdout, re.M)
    assert set(commands) >= {
        *("agent", "run", "new", "exec", "cp", "ls", "status", "events"),
        *("diff", "keep", "drop", "apply", "stop", "rm", "doctor", "engine"),
        *("shell", "allow", "image"),
    }
    for command in commands:
        text = user.paddock(command, "--help").stdout
        assert f"Example:\n  paddock {command}" in text
        assert max(map(len, text.splitlines())) <= 100
    assert user.engine_pid() is None


def test_a_slow_start_is_announced_on_a_terminal(user, repo):
    # Capture waits in this filter until the notice has been seen.
    user.sh("""
        git config filter.wait.clean 'while [ ! -e ~/seen ]; do sleep 0.01; done; cat'
        echo 'new filter=wait' > .git/info/attributes; echo x > new
    """)
    command, terminal = user.start_on_terminal("paddock", "new")
    read_until(terminal, b"Preparing the sandbox")
    user.sh("touch ~/seen")
    assert command.wait() == 0
