"""`paddock mcp`, through the official SDK's client."""

import json

from driver import PATIENCE
from node import Node


class McpClient(Node):
    """In its scripts, `client` is the SDK's."""

    def __init__(self, user):
        super().__init__(user, "mcp_client.mjs")
        self.user = user

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        complaints = [] if failure else self.run("return state.complaints")
        _, errors = self.process.communicate(timeout=PATIENCE)
        assert (complaints, errors) == ([], b""), errors.decode()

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
