"""paddock config: remembered options, and settings."""

import pytest

pytestmark = pytest.mark.only(files="layers", streams="pass")


def test_options_are_remembered_for_the_user_and_for_a_project(user, repo):
    user.write(user.home / "data/note", "mounted\n")
    user.paddock("config", "set", "env", "WHO=user", "ALL=a # b")
    user.paddock("config", "set", "memory", "1G")
    user.paddock("config", "set", "per-message")
    user.paddock("config", "set", "mount", "data:/data", cwd=user.home)
    for key, value in {"env": "WHO=project", "memory": "512M", "per-message": "no"}.items():
        user.paddock("config", "set", "--project", key, value, cwd=repo / "src")
    assert user.paddock("config", "get", "memory").stdout == "512M\n"
    assert user.paddock("config", "get", "memory", cwd=user.home).stdout == "1G\n"
    assert user.json("config", "get", "--project") == {
        "env": ["WHO=..."],
        "memory": ["512M"],
        "per-message": ["no"],
    }
    assert user.sh("git status --porcelain") == ""

    script = 'echo "${WHO-} ${ALL-}"; cat /data/note 2>/dev/null || true'
    assert user.throwaway(script) == "project a # b\nmounted\n"
    assert user.throwaway(script, "--repo", repo, cwd=user.home) == "project a # b\nmounted\n"
    assert user.throwaway(script, "--empty") == "user a # b\nmounted\n"
    assert user.throwaway(script, "--env", "WHO=typed") == "typed a # b\nmounted\n"
    assert user.throwaway(script, "--no-config") == " \n"

    def made(*flags):
        status = user.json("new", *flags)
        return status["limits"]["memory"]["value"] >> 20, status["per_message"]

    assert made() == (512, False)
    assert made("--empty", "--memory", "256M") == (256, True)
    user.paddock("config", "unset", "--project", "memory")
    assert made("--per-message") == (1024, True)


def test_a_remembered_agent_and_model_are_for_new_workspaces(user, repo, model):
    user.paddock("config", "set", "harness", "builtin")
    user.paddock("config", "set", "model", "claude-haiku-4-5")
    user.paddock("config", "set", "memory", "1G")
    user.paddock("agent", "--name", "one", "Hello")
    user.paddock("config", "set", "model", "claude-sonnet-4-5")
    user.paddock("agent", "-w", "one", "Again")
    (session,) = user.json("status", "one")["sessions"]
    assert (session["harness"], session["model"]) == ("builtin", "claude-haiku-4-5")
    user.paddock("config", "set", "--project", "harness", "codex")
    assert "model is not set" in user.refused("config", "get", "model")


def test_a_setting_is_changed_in_place(user):
    file, real = user.state / "config.ini", user.home / "dotfiles/paddock.ini"
    user.write(real, "\ufeff# Mine\r\n[Sandbox]\r\nIDLE = 5\r\n; the end", mode="640")
    user.sh(f"ln -sf {real} {file}")
    assert user.paddock("config", "get", "sandbox.release").stdout == "3600\n"
    user.paddock("config", "set", "sandbox.idle", "600")
    assert real.read_bytes().decode() == "\ufeff# Mine\r\n[Sandbox]\r\nidle = 600\n; the end\n"
    user.sh("for n in 1 2 3 4 5 6; do paddock config set prices.m-$n.1 '1 2' & done; wait")
    user.paddock("config", "set", "anthropic.api_key", "made-up")
    user.paddock("config", "set", "openai.base_url", "https://me:made-up@a.test/v1")
    listed = user.json("config", "get")
    assert len(listed) == 9 and listed["anthropic.api_key"] == ["..."]
    assert listed["openai.base_url"] == ["https://...@a.test/v1"]
    assert file.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert user.json("new", "--empty")["idle_seconds"] == 600


def test_mistakes_are_named_and_change_nothing(user, repo):
    file = user.state / "config.ini"
    before = file.read_bytes()
    for arguments, cause in [
        (["set", "name", "x"], '"name" cannot be remembered'),
        (["set", "memory", "lots"], "memory must be a size"),
        (["set", "memory"], "needs a value"),
        (["set", "model", "a", "b"], "takes one value"),
        (["set", "ask", "maybe"], "yes or no"),
        (["set", "setup", "a\nb"], "one line"),
        (["set", "sandbox.idle", "soon"], "whole number"),
        (["get", "sandbox.idel"], 'no setting called "idel"'),
        (["set", "--project", "sandbox.idle", "5"], "holds for every project"),
        (["drop", "memory"], "usage"),
    ]:
        assert cause in user.refused("config", *arguments, status=2)
    assert file.read_bytes() == before

    user.paddock("config", "set", "allow", "not a host")
    assert "with --allow from `paddock config`" in user.refused("new", status=2)
    user.write(file, "[options]\nmemroy = 1G\n")
    assert "config.ini: line 2: --memroy is no option" in user.refused("new")
