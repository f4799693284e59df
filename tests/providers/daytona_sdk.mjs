// Drives the stand-in with Daytona's own SDK. The argument is the folder that holds it.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { createRequire } from "node:module";
import { BYTES, LISTENER, upgrade } from "./hosted_sdk.mjs";

const sdk = createRequire(`${process.argv[2]}/`)("@daytona/sdk");
// The stand-in has no stream of events.
const polling = { useDeprecatedPolling: true };
const daytona = new sdk.Daytona(polling);

const stranger = new sdk.Daytona({ ...polling, apiKey: "dtn_00" });
await assert.rejects(stranger.create(), sdk.DaytonaAuthenticationError);
await assert.rejects(daytona.create({ snapshot: "absent" }), /Snapshot absent not found/);
await assert.rejects(daytona.create({ snapshot: "broken" }), /the entrypoint was not found/);

const labels = { "made by": "the SDK & co=100%" };
const order = {
  name: "only-once",
  snapshot: "daytona-medium",
  public: false,
  networkBlockAll: true,
  autoStopInterval: 5,
  autoDeleteInterval: -1,
  ttlMinutes: 60,
};
const sandbox = await daytona.create({ ...order, labels: { ...labels } });
assert.deepEqual([sandbox.state, sandbox.target, sandbox.networkBlockAll], ["started", "eu", true]);
await assert.rejects(daytona.create(order), sdk.DaytonaConflictError);
assert.equal((await daytona.get("only-once")).id, sandbox.id);

const run = (command) => sandbox.process.executeCommand(command, undefined, undefined, 30);
await sandbox.fs.uploadFile(BYTES, "/tmp/a b/bytes");
const sum = `${createHash("sha256").update(BYTES).digest("hex")}  -\n`;
assert.equal((await run("sha256sum <'/tmp/a b/bytes'")).result, sum);
const failing = await run("id -u; sudo -n id -u >&2; exit 7");
assert.deepEqual([failing.exitCode, failing.result], [7, "1001\n0\n"]);

function dial({ url, token }) {
  const { host, port } = new URL(url);
  return upgrade(port, { host, "x-daytona-preview-token": token });
}
const link = await sandbox.getPreviewLink(8000);
await run(LISTENER);
assert.equal(await dial({ ...link, token: "wrong" }), 401);
assert.equal(await dial(link), 101);

await sandbox.refreshActivity();
await sandbox.stop();
assert.equal(sandbox.state, "stopped");
await assert.rejects(run("true"), /Is the Sandbox started/);
await sandbox.start();
assert.equal((await run("sha256sum <'/tmp/a b/bytes'")).result, sum);
assert.equal(await dial(link), 401);
assert.equal(await dial(await sandbox.getPreviewLink(8000)), 502);

async function list(wanted) {
  const found = [];
  for await (const each of daytona.list({ labels: wanted, limit: 100 })) found.push(each.id);
  return found;
}
assert.deepEqual(await list(labels), [sandbox.id]);
assert.equal(new Set(await list({ planted: "yes" })).size, 7);

await sandbox.delete(60, true);
await assert.rejects(daytona.get(sandbox.id), sdk.DaytonaNotFoundError);

const sized = (disk) => daytona.create({ image: "debian:12", resources: { cpu: 2, memory: 2, disk } });
await assert.rejects(sized(20), /Disk request 20GB exceeds/);
assert.equal((await sized(10)).disk, 10);
