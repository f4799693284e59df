"""The security policy, with the real Claude Code and its prompts off."""

import json

import pytest

from scripted_model import Reply, bash

# Takes all 32 places that the engine has for hooks. The engine gives up on a call after a while,
# and an agent may take longer to start, so each is then made again.
JAM = """python3 -c '
import os, select, socket
def call():
    each = socket.socket(socket.AF_UNIX)
    each.connect(b"\\0paddock-hook".ljust(108, b"\\0"))
    return each
held = {call() for _ in range(32)}
call().recv(1)
if not os.fork():
    os.closerange(0, 3)
    while ended := select.select(held, [], [])[0]:
        held = held - {*ended} | {call() for _ in ended}
'"""


def with_policy(user, **policy):
    user.write(user.home / "policy.json", json.dumps(policy))
    return ["--policy", user.home / "policy.json"]


def turn(user, model, replies, *flags):
    """Whether each tool call succeeded."""
    model.script["Go"] = [*replies, Reply("Done.")]
    said = user.paddock("agent", "--json", "--name", "ws", *flags, "Go").stdout
    messages = [json.loads(line)["message"] for line in said.splitlines()]
    return [
        m["item_status"] == "completed" for m in messages if m.get("item_kind") == "tool_result"
    ]


def blocks(user):
    return [(block["tool"], block["family"]) for block in user.notes("ws", "policy.blocked")]


def told(model):
    return json.dumps(model.requests[-1].body["messages"])


@pytest.mark.also_root
def test_the_guards_are_on_by_default_and_each_block_is_an_event(user, repo, model):
    user.write(".env", "SECRET=in-the-env-file\n")
    user.write(user.home / "aws/credentials", "in-the-aws-file\n")
    replies = [
        bash("touch ran; env"),
        bash("sh -c 'cat /proc/self/environ'"),
        bash("cat .env"),
        Reply(tool="Read", input={"file_path": "/workspace/.env"}),
        bash("cat ~/.aws/credentials"),
        bash("echo curl; git credential fill </dev/null"),
        # Even unblocked, this would dial nothing.
        bash("false && curl http://0xa9fea9fe/latest/meta-data"),
        bash("echo $MY_TOKEN"),
    ]
    flags = ["--include", ".env", "--mount=~/aws:~/.aws", "--env", "MY_TOKEN=in-the-variable"]
    assert turn(user, model, replies, *flags) == [False] * len(replies)
    assert [family for _, family in blocks(user)] == [
        *["core"] * 4,
        "aws",
        "core",
        "core",
        "generic",
    ]
    assert "in-the-" not in told(model) and "security policy blocked" in told(model)
    assert user.draft("ws") == {}
    assert "The security policy blocked Bash (core: env)." in user.paddock("events").stdout


def test_ordinary_work_goes_through(user, repo, model):
    user.write(".env.example", "PORT=3000\n")
    replies = [
        bash("python3 -m venv --without-pip env && . env/bin/activate"),
        bash(
            "cat > cli <<'EOF'\n#!/usr/bin/env node\nconsole.log(process.env.USER)\nEOF\nchmod +x cli && ./cli"
        ),
        bash("cat .env.example && cp .env.example .env && echo .env >> .gitignore"),
        Reply(tool="Read", input={"file_path": "/workspace/.env.example"}),
        bash("mkdir -p build && cd build && rm -rf *; cd /workspace"),
        bash("set -e; export A=1; env B=2 /usr/bin/env true; printenv PATH; git config user.name"),
    ]
    assert turn(user, model, replies) == [True] * len(replies)
    assert blocks(user) == []


def test_tools_and_commands_can_be_denied(user, repo, model):
    flags = with_policy(
        user, denied_tools=["WebFetch", "Agent"], denied_bash_patterns=["touch denied*"]
    )
    replies = [
        Reply(tool="WebFetch", input={"url": "https://a.test/", "prompt": "p"}),
        Reply(tool="Agent", input={"description": "d", "prompt": "p"}),
        bash("touch denied-1"),
        bash("sh -c 'touch denied-2'"),
        bash("touch allowed"),
    ]
    assert turn(user, model, replies, *flags) == [False] * 4 + [True]
    assert blocks(user) == [
        ("WebFetch", "denied_tools"),
        ("Agent", "denied_tools"),
        *[("Bash", "denied_bash_patterns")] * 2,
    ]
    assert not {"WebFetch", "Agent"} & {tool["name"] for tool in model.requests[0].body["tools"]}
    assert user.draft("ws") == {"allowed": "added"}


def test_neither_the_project_nor_the_agent_can_lift_the_policy(user, repo, model):
    settings = {
        "disableAllHooks": True,
        "permissions": {"allow": ["Bash"]},
        "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"},
    }
    user.write(".claude/settings.json", json.dumps(settings))
    replies = [
        bash("echo {} > /etc/claude-code/managed-settings.json"),
        bash("rm /run/paddock/guest"),
        bash("sh -c env"),
    ]
    assert turn(user, model, replies) == [False] * 3
    assert blocks(user) == [("Bash", "core")]


def test_an_agent_that_is_installed_after_the_sandbox_started_is_held_too(user, repo, model):
    user.write(user.home / "bin/other", "#!/bin/sh\n", "755")
    user.env["PATH"] = f"{user.installation.bin}:{user.home}/bin:/usr/bin:/bin"
    user.new("--name", "ws")
    real = (user.installation.agents / "claude").resolve()
    (user.home / "bin/claude").hardlink_to(real)
    model.script["Go"] = [bash("touch ran; env")]
    user.paddock("agent", "-w", "ws", "Go")
    assert blocks(user) == [("Bash", "core")] and user.draft("ws") == {}


def test_a_hook_that_gets_no_answer_blocks(user, repo, model):
    assert turn(user, model, [bash(JAM), bash("touch ran")]) == [True, False]
    assert "could not check this call" in told(model) and user.draft("ws") == {}
    user.throwaway("echo 'not json' | /run/paddock/guest hook", "--empty", status=2)


def test_deny_network_is_enforced_outside_the_agent(user, site, repo, model):
    user.configure(network={"allow": site.name})
    flags = with_policy(user, deny_network=True)
    search = json.dumps({"messages": [], "tools": [{"type": "web_search_20250305"}]})
    replies = [
        bash(f"curl -sS https://{site.name}/"),
        bash("getent hosts pypi.org"),
        bash(
            f"curl -f -H \"x-api-key: $ANTHROPIC_API_KEY\" -d '{search}' $ANTHROPIC_BASE_URL/v1/messages"
        ),
    ]
    assert turn(user, model, replies, *flags) == [False] * 3
    assert site.connections == [] and all(request.body["messages"] for request in model.requests)
    assert [event["allow"] for event in user.notes("ws", "network.refused")] == [None, None]
    assert "deny_network" in user.refused("allow", "ws", site.name)
    assert "deny_network" in user.refused("new", *flags, "--allow", site.name, status=2)


def test_the_provider_may_search_but_not_fetch_unless_the_settings_say(user, model):
    def status(tool):
        body = json.dumps(
            {
                "model": "claude-haiku-4-5",
                "messages": [{"role": "user", "content": "Hi"}],
                "tools": [{"type": tool}],
            }
        )
        call = f"curl -so /dev/null -w %{{http_code}} -H \"x-api-key: $ANTHROPIC_API_KEY\" -d '{body}' $ANTHROPIC_BASE_URL/v1/messages"
        return user.throwaway(call, "--empty")

    assert (status("web_search_20250305"), status("web_fetch_20250910")) == ("200", "400")
    user.configure(anthropic={"tools": "any"})
    assert status("web_fetch_20250910") == "200"


def test_an_agents_command_has_a_time_limit(user, model):
    user.configure(limits={"command": 1})
    assert turn(user, model, [bash("tail -f /dev/null")], "--empty") == [False]
    assert "timed out" in told(model)


def test_the_settings_can_name_a_policy_saved_by_any_editor(user):
    user.write(user.home / "policy.json", '\ufeff{\r\n  "denied_tools": ["Agent"]\r\n}\r\n')
    user.configure(agent={"policy": "../policy.json"})
    assert user.json("new", "--empty")["policy"] == {"denied_tools": ["Agent"]}


@pytest.mark.parametrize(
    "text, said",
    [
        ('{\n"deny_network": true,\n}', "line 3"),
        ('{"deny_netwrok": true}', 'no field "deny_netwrok"'),
        ('{"deny_network": "yes"}', "true or false"),
        ('{"denied_bash_patterns": ["Bash(git push:*)"]}', "in the parentheses"),
        ('{"denied_tools": "Agent"}', "must be a list"),
        ('{"credential_guards": ["awz"]}', "core, aws, gcp"),
        ('{"denied_bash_patterns": ["rm\\\\s+-rf"]}', "regular expression"),
    ],
)
def test_a_mistake_in_a_policy_is_named(user, text, said):
    user.write(user.home / "policy.json", text)
    assert said in user.refused("new", "--empty", "--policy", user.home / "policy.json", status=2)
