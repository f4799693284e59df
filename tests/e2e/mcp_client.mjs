// The official MCP client. Each line of stdin is a script, as a JSON string, and gets one in reply.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.argv[2]}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

// `complaints` has whatever the SDK took amiss, such as a line that is no message.
const state = { complaints: [], client: null };

async function connect(server) {
  await state.client?.close();
  state.client = new Client({ name: "tests", version: "1" });
  state.client.onerror = (error) => state.complaints.push(error.message);
  await state.client.connect(new StdioClientTransport({ ...server, env: process.env }));
}

const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const script = new AsyncFunction("state", "client", "connect", JSON.parse(line));
  const answer = await script(state, state.client, connect).then(
    (value) => ({ value }),
    (error) => ({ error: error.message }),
  );
  console.log(JSON.stringify(answer));
}
await state.client?.close();
