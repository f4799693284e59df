"""--own-login, with the real agents, made-up logins and a stand-in for the vendors."""

import json

import pytest

from scripted_model import Reply, bash
from scripted_vendor import ACCOUNT, Vendor, token
from test_agents import CLAUDE, CODEX, OPENCODE, for_agents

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
    with Vendor(user.folder) as vendor:
        user.env.update(HTTPS_PROXY=vendor.url, SSL_CERT_FILE=str(vendor.certificate))
        yield vendor


@for_agents(CLAUDE, CODEX)
def test_one_login_serves_every_workspace_as_its_token_changes(user, repo, vendor, agent):
    vendor.script["Go"] = [bash("printenv ANTHROPIC_API_KEY OPENAI_API_KEY > keys"), Reply("Done.")]
    names = ["one", "two", "three"]
    for name in names:
        user.new("--name", name, "--own-login", "--harness", agent.name)
    path, login = LOGINS[agent.name]
    user.inside(
        "one", f"mkdir -p $(dirname {path}); cat > {path}", input=json.dumps(login).encode()
    )

    def go(name):
        return ["paddock", "agent", "-w", name, "--harness", agent.name, "Go"]

    user.run(*go("one"))
    for turn in [user.start(*go(name)) for name in names]:
        assert turn.wait() == 0, turn.stderr.read()
    user.paddock("engine", "stop")
    user.run(*go("three"))
    assert vendor.renewals == [True]
    assert user.inside("two", f"cat keys; ls -A {SHARED}").split() == [path.rpartition("/")[2]]
    assert user.notes("one", "network.refused") == []
