"""--own-login, with the real agents, made-up logins and a stand-in for the vendors."""

import json
import os

import pytest

from scripted_model import Reply, bash
from scripted_vendor import ACCOUNT, HOSTS, Vendor, token
from sites import Authority
from test_agents import CLAUDE, CODEX, OPENCODE, PROGRAMS, for_agents
from test_attach import READY

pytestmark = pytest.mark.only(files="layers", streams="pass")

SHARED = "/var/tmp/.login"
EXPIRED, RENEWAL = token(0), "renew-0"
# As signing in leaves them.
LOGINS = {
    CLAUDE.name: (
        f"{SHARED}/.credentials.json",
        {
            "claudeAiOauth": {
                "accessToken": EXPIRED,
                "refreshToken": RENEWAL,
                "expiresAt": 1,
                "scopes": ["user:inference"],
            }
        },
    ),
    CODEX.name: (
        "~/.codex/auth.json",
        {
            "auth_mode": "chatgpt",
            "last_refresh": "2020-01-01T00:00:00Z",
            "tokens": {
                "id_token": EXPIRED,
                "access_token": EXPIRED,
                "refresh_token": RENEWAL,
                "account_id": ACCOUNT,
            },
        },
    ),
    OPENCODE.name: (
        "~/.local/share/opencode/auth.json",
        {"openai": {"type": "oauth", "access": EXPIRED, "refresh": RENEWAL, "expires": 1}},
    ),
}


@pytest.fixture
def vendor(user):
    authority = Authority(user.installation.new_folder(), HOSTS)
    with Vendor(authority.context) as vendor:
        user.env.update(HTTPS_PROXY=vendor.url, SSL_CERT_FILE=str(authority.certificate))
        yield vendor


def sign_in(user, agent, workspace):
    path, login = LOGINS[agent.name]
    user.new("--name", workspace, "--own-login", "--harness", agent.name)
    user.inside(
        workspace, f"mkdir -p $(dirname {path}); cat > {path}", input=json.dumps(login).encode()
    )


@for_agents(CLAUDE, CODEX, among=PROGRAMS)
def test_one_login_serves_every_workspace_as_its_token_changes(user, repo, vendor, agent):
    vendor.script["Go"] = [
        bash("printenv ANTHROPIC_BASE_URL OPENAI_BASE_URL > gateway"),
        Reply("Done."),
    ]
    names = ["one", "two", "three"]
    sign_in(user, agent, "one")
    for name in names[1:]:
        user.new("--name", name, "--own-login", "--harness", agent.name)

    def go(name):
        return ["paddock", "agent", "-w", name, "--harness", agent.name, "Go"]

    user.run(*go("one"))
    for turn in [user.start(*go(name)) for name in names]:
        assert turn.wait() == 0, turn.stderr.read()
    user.paddock("engine", "stop")
    user.run(*go("three"))
    assert vendor.renewals == [True]
    assert "127.0.0.1" not in user.inside("two", "cat gateway")
    assert user.inside("two", f"ls -A -I '*.lock' {SHARED}").split() == [
        os.path.basename(LOGINS[agent.name][0])
    ]
    assert user.notes("one", "network.refused") == []


@for_agents(CODEX, among=PROGRAMS)
def test_the_terminal_interface_uses_the_login_and_can_end_it(user, repo, vendor, terminal, agent):
    vendor.script["Say it"] = [Reply("Signed in.")]
    sign_in(user, agent, "one")
    terminal.open("attach", "-w", "one", "--harness", agent.name)
    terminal.expect(READY[agent.name])
    terminal.say("Say it")
    terminal.expect("Signed in.")
    terminal.leave()
    if agent is CODEX:  # It removes the link, and not the file.
        terminal.open("attach", "--own-login", "--harness", agent.name, "--", "logout")
        terminal.expect("ended with 0")
        assert user.inside("one", f"ls -A -I '*.lock' {SHARED}") == ""


def test_without_a_login_it_says_where_to_sign_in(user, repo, vendor):
    assert "`paddock attach -w ws`" in user.refused("agent", "--name", "ws", "--own-login", "Hi")
