"""A small ACP agent that needs no model. It runs each prompt's last line as a shell command, with
the client's permission, and replies with all that it has been told in the session. $MCP_name is
the command line of each MCP server that it was given."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SESSION = "made-up-session"
MEMORY = Path.home() / ".made-up" / f"{SESSION}.txt"


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def request(method: str, **params: Any) -> Json:
    send(id=0, method=method, params={"sessionId": SESSION, **params})
    reply: Json = json.loads(sys.stdin.readline())
    return reply


def update(kind: str, /, **fields: Any) -> None:
    params = {"sessionId": SESSION, "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)


def remember(text: str) -> None:
    MEMORY.parent.mkdir(exist_ok=True)
    with MEMORY.open("a") as memory:
        print(text, file=memory)


def prompt(text: str) -> None:
    remember(text)
    print("A line that is not JSON", flush=True)
    update("from_the_future")
    assert "error" in request("from/the/future")

    command = text.splitlines()[-1]
    call = {"toolCallId": "call", "title": command, "kind": "execute"}
    update("tool_call", **call)
    options = [{"optionId": kind, "kind": f"{kind}_once"} for kind in ("reject", "allow")]
    reply = request("session/request_permission", toolCall=call, options=options)
    is_allowed = reply["result"]["outcome"].get("optionId") == "allow"
    succeeded = is_allowed and subprocess.run(command, shell=True).returncode == 0
    update("tool_call_update", toolCallId="call", status="completed" if succeeded else "failed")
    update("agent_message_chunk", content={"type": "text", "text": MEMORY.read_text()})


def serve(method: str, params: Json) -> Json:
    for server in params.get("mcpServers", []):
        os.environ[f"MCP_{server['name']}"] = shlex.join([server["command"], *server["args"]])
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    if method == "session/new":
        remember(f"{sys.argv[1:]} at {os.environ['MADE_UP_URL']}")
        return {"sessionId": SESSION}
    if method == "session/load":
        update("agent_message_chunk", content={"type": "text", "text": "Replayed"})
    if method == "session/set_model":
        remember(f"model {params['modelId']}")
    if method == "session/prompt":
        prompt("\n".join(block["text"] for block in params["prompt"]))
        return {"stopReason": "end_turn"}
    return {}


if __name__ == "__main__":
    for line in sys.stdin:
        message = json.loads(line)
        send(id=message["id"], result=serve(message["method"], message["params"]))
