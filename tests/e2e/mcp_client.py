"""`paddock mcp`, through the official SDK's client."""

import json
import subprocess
from pathlib import Path

from driver import PATIENCE


class McpClient:
    def __init__(self, user):
        self.user = user

    def __enter__(self):
        script = self.user.home / "mcp_client.mjs"
        self.user.write(script, Path(__file__).with_name(script.name).read_text())
        modules = self.user.installation.agents.parent / "lib/node_modules"
        self.process = self.user.start("node", script, modules, stdin=subprocess.PIPE)
        return self

    def __exit__(self, failure, *_):
        complaints = [] if failure else self.run("return state.complaints")
        _, errors = self.process.communicate(timeout=PATIENCE)
        assert (complaints, errors) == ([], b""), errors.decode()

    def attempt(self, script):
        self.process.stdin.write(json.dumps(script).encode() + b"\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def run(self, script):
        """Runs JavaScript in which `client` is the SDK's, and gives its result."""
        answer = self.attempt(script)
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def connect(self, *options, **server):
        """Ends the server that there is, and starts another."""
        server = {"command": "paddock", "args": ["mcp", *options]} | server
        self.run(f"await connect({json.dumps(server, default=str)})")

    def result(self, tool, /, **arguments):
        return self.run(f"return client.callTool({call(tool, **arguments)})")

    def texts(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert not result["isError"], result
        return [part["text"] for part in result["content"]]

    def facts(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert not result["isError"], result
        if tool != "run_command":
            assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def refused(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert result["isError"], result
        return result["content"][0]["text"]

    def inside(self, workspace, command, **arguments):
        facts = self.facts("run_command", workspace=workspace, command=command, **arguments)
        assert facts["exit_status"] == 0, facts
        return facts["output"]

    def names(self):
        return [each["workspace_name"] for each in self.facts("list_workspaces")["workspaces"]]

    def begin(self, tool, /, **arguments):
        """Leaves it running. `state.progress` is what it has reported."""
        self.run(f"""
            state.stop = new AbortController();
            state.progress = [];
            const options = {{ signal: state.stop.signal, onprogress: (p) => state.progress.push(p) }};
            state.call = client.callTool({call(tool, **arguments)}, undefined, options).catch(String);
        """)

    def cancel(self):
        self.run("state.stop.abort(); await state.call")


def call(tool, /, **arguments):
    return json.dumps({"name": tool, "arguments": arguments})
