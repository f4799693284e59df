// Drives the stand-in with E2B's own SDK. The argument is the folder that holds it.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { BYTES, LISTENER, upgrade } from "./hosted_sdk.mjs";

const e2b = await import(`${process.argv[2]}/e2b/dist/index.mjs`);
const { Sandbox } = e2b;
const { port } = new URL(process.env.E2B_API_URL);
const asRoot = { user: "root", timeoutMs: 0, cwd: "/" };

await assert.rejects(Sandbox.create({ apiKey: "e2b_00" }), e2b.AuthenticationError);
await assert.rejects(Sandbox.create("absent"), /template 'absent' not found/);

const metadata = { "made by": "the SDK & co=100%" };
const order = {
  metadata,
  timeoutMs: 60_000,
  allowInternetAccess: false,
  network: { allowPublicTraffic: false },
  lifecycle: { onTimeout: "pause", autoResume: false },
  idempotencyKey: "only-once",
};
let sandbox = await Sandbox.create("base", order);
const id = sandbox.sandboxId;
assert.equal((await Sandbox.create("base", order)).sandboxId, id);

await sandbox.files.write("/tmp/a b/bytes", new Blob([BYTES]), { user: "root" });
const sum = await sandbox.commands.run("id -u; sha256sum <'/tmp/a b/bytes'", asRoot);
assert.equal(sum.stdout, `0\n${createHash("sha256").update(BYTES).digest("hex")}  -\n`);
assert.equal(sum.exitCode, 0);
const failing = sandbox.commands.run("id -u >&2; exit 7", { timeoutMs: 0 });
await assert.rejects(failing, { exitCode: 7, stderr: "1000\n" });

const dial = (token) =>
  upgrade(port, { host: sandbox.getHost(8000), "e2b-traffic-access-token": token });
assert.equal(await dial(sandbox.trafficAccessToken), 502);
await sandbox.commands.run(LISTENER, asRoot);
assert.equal(await dial("wrong"), 403);
assert.equal(await dial(sandbox.trafficAccessToken), 101);

await sandbox.setTimeout(600_000);
const info = await sandbox.getInfo();
assert.deepEqual([info.state, info.metadata], ["running", metadata]);
assert.ok(info.endAt - info.startedAt >= 600_000);

assert.equal(await sandbox.pause({ keepMemory: true }), true);
assert.equal(await sandbox.pause(), false);
assert.equal((await sandbox.getInfo()).state, "paused");
assert.equal(await dial(sandbox.trafficAccessToken), 502);
const before = sandbox.trafficAccessToken;
sandbox = await Sandbox.connect(id, { timeoutMs: 60_000 });
assert.equal(await dial(before), 403);
assert.equal(await dial(sandbox.trafficAccessToken), 101);

async function list(wanted) {
  const query = { metadata: wanted, state: ["running", "paused"] };
  const found = [];
  for (const pages = Sandbox.list({ query, limit: 100 }); pages.hasNext; )
    found.push(...(await pages.nextItems()).map((each) => each.sandboxId));
  return found;
}
assert.deepEqual(await list(metadata), [id]);
assert.equal(new Set(await list({ planted: "yes" })).size, 7);

assert.equal(await Sandbox.kill(id), true);
assert.equal(await Sandbox.kill(id), false);
await assert.rejects(Sandbox.getInfo(id), e2b.SandboxNotFoundError);
await assert.rejects(Sandbox.connect(id), e2b.SandboxNotFoundError);
