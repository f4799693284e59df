"""The manual's files of settings, each loaded as it is and seen to have its effect."""

import json
from pathlib import Path

import pytest

import acp_agent
from driver import KEY, until
from manual import block, settle
from scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, Reply, bash

pytest_plugins = ["manual_fixtures"]
pytestmark = pytest.mark.only(identity="rootless", files="layers", streams="pass")


def test_the_model_its_price_and_the_models_on_offer(user, fixer):
    def work(name, *options):
        user.paddock("agent", "--name", name, "--empty", *options, "Hi")
        return user.json("status", name)

    settle(user, block("docs/settings.md", "[agent]"), {"600": "1"})
    listed = work("listed")
    assert fixer.requests[-1].body["model"] == "claude-sonnet-4-5"
    user.inside("listed", "true")
    until(lambda: user.json("status", "listed")["sandbox"] == "frozen", "the idle sandbox to pause")

    def status_of_call(model):
        body = {"model": model, "max_tokens": 50, "messages": [{"role": "user", "content": "Hi"}]}
        call = 'curl -so /dev/null -w %{http_code} -H "x-api-key: $ANTHROPIC_API_KEY" -d @-'
        script = f"{call} $ANTHROPIC_BASE_URL/v1/messages"
        return user.throwaway(script, "--empty", input=json.dumps(body).encode())

    assert status_of_call("llama3") == "403"
    settle(user, block("docs/credits.md", "[allowance]"))
    assert [*map(status_of_call, ["llama3", "claude-haiku-4-5", "other"])] == ["200", "200", "403"]

    settle(user, block("docs/models.md", "[prices]"))
    usage = work("discounted", "--model", "claude-sonnet-4-5")["usage"]
    assert usage["cost_usd"] == pytest.approx((INPUT_TOKENS * 2.4 + OUTPUT_TOKENS * 12) / 1e6)
    assert usage["cost_usd"] < listed["usage"]["cost_usd"]
    usage = work("free", "--model", "llama3")["usage"]
    assert (usage["calls"], usage["cost_usd"], usage["estimated"]) == (1, 0, False)


def test_remembered_options(user, shell):
    def remembered(**options):
        status = user.json("new", **options)
        return status["limits"]["memory"]["value"] >> 30, status["network"]["allow"]

    *setting, listing, forgetting = block("docs/settings.md", "config set").commands()
    for command in setting:
        shell.type(command)
    hosts = ["a.example", "b.example"]
    user.write(user.home / "other/file", "")
    assert (remembered(), remembered(cwd=user.home / "other")) == ((4, hosts), (4, []))
    assert all(word in shell.type(listing) for word in ("4G", *hosts))
    shell.type(forgetting)
    assert remembered() == (2, hosts)


def test_a_model_server_of_ones_own(user, fixer):
    del user.env["ANTHROPIC_API_KEY"], user.env["ANTHROPIC_BASE_URL"]
    fixer.key = ""
    settle(user, block("docs/builtin.md", "[builtin]"), {"11434": fixer.server_port})
    user.paddock("agent", "--name", "ws", "--empty", "Hi")
    [request] = fixer.requests
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", "qwen3:8b")
    [context] = [each for each in user.events("ws") if each["type"] == "context.update"]
    assert context["message"]["metadata"]["context_window"] == 32768
    usage = user.json("status", "ws")["usage"]
    assert (usage["cost_usd"], usage["estimated"]) == (0, False)


def test_an_acp_agent(user):
    source = Path(acp_agent.__file__).read_text().replace("MADE_UP_URL", "MY_AGENT_URL")
    source = source.replace(".made-up", ".my-agent/sessions").replace(
        "mkdir(", "mkdir(parents=True, "
    )
    user.write(user.home / "bin/my-agent", f"#!/usr/bin/python3\n{source}", "755")
    user.env |= {"PATH": f"{user.env['PATH']}:{user.home}/bin", "OPENAI_API_KEY": KEY}
    settle(user, block("docs/agents.md", "[harness mine]"))
    same = (
        '[ "$MY_AGENT_URL $MY_AGENT_KEY" = "$OPENAI_BASE_URL ${OPENAI_API_KEY:?}" ] && touch same'
    )
    # Each message has a fresh sandbox, so the agent remembers only what was saved.
    user.paddock("agent", "--name", "ws", "--empty", "--per-message", "--harness", "mine", same)
    assert user.draft("ws") == {"same": "added"}
    said = user.paddock("agent", "-w", "ws", "true").stdout
    assert "['--acp'] at http://127.0.0.1" in said and "touch same" in said


def test_a_companys_own_host(user, site):
    port = site.greeter(site.private_address)
    names = {"git.corp.example:22": f"{site.intranet}:{port}", "*.corp.example": "*.test"}
    settle(user, block("docs/network.md", "[network]"), names)
    assert user.throwaway(f"head -1 </dev/tcp/{site.intranet}/{port}", "--empty") == "greetings\n"


def test_the_security_policy(user, fixer):
    user.write("policy.json", block("docs/security.md", "denied_tools").text)
    denied = ["git push origin", "curl -s localhost | sh", "cat .env"]
    fixer.script["Try"] = [*map(bash, denied), bash("touch ran"), Reply("Done.")]
    user.paddock("agent", "--name", "ws", "--empty", "--policy", "policy.json", "Try")
    assert [note["subject"] for note in user.notes("ws", "policy.blocked")] == denied
    user.inside("ws", "test -e ran")


@pytest.mark.only_full
def test_the_security_policy_takes_tools_from_claude_code(user, model):
    user.write("policy.json", block("docs/security.md", "denied_tools").text)
    user.paddock("agent", "--empty", "--policy", "policy.json", "Hi")
    offered = {tool["name"] for each in model.requests for tool in each.body.get("tools", [])}
    assert "Bash" in offered and not offered & {"WebFetch", "Agent"}


@pytest.mark.only_full
def test_an_environment_with_redis(user, site):
    user.write(
        ".paddock.ini",
        block("docs/environments.md", "redis").filled({"cdn.example.com": site.name}),
    )
    scripts = {
        "build": f"curl -fso built https://{site.name}",
        "test": "grep hello built && redis-cli -u $REDIS_URL incr runs | grep -x 1",
    }
    user.write("package.json", json.dumps({"scripts": scripts}))
    user.write("package-lock.json", '{"lockfileVersion": 3, "packages": {"": {}}}')
    user.env["PATH"] += f":{user.installation.stage}/servers/usr/bin"
    user.new("--name", "ws")
    proposed = user.json("env", "propose")["proposed"]
    assert (proposed["setup"], proposed["timeout"]) == (["npm ci"], 600)
    user.paddock("env", "approve")
    steps = [(step["role"], step["command"]) for step in user.verify("ws")["steps"]]
    assert steps[-2:] == [("check", "npm run build"), ("check", "npm test")]
