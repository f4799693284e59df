// Runs each line of its input, which is a function's body as JSON, with E2B's SDK and the scenes
// below in scope, and prints the outcome as a line. The argument is the folder that holds the SDK.
import assert from "node:assert/strict";
import { createHash, webcrypto } from "node:crypto";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

// The SDK asks for a later Node than Debian 12's, which lacks this and warns of what it does have.
globalThis.crypto ??= webcrypto;
process.removeAllListeners("warning");

const e2b = await import(`${process.argv[2]}/e2b/dist/index.mjs`);
const { Sandbox } = e2b;
const BYTES = Buffer.from(Array.from({ length: 70_001 }, (_, i) => (i * 7) % 256));

async function until(condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(20))
    assert.ok(Date.now() < deadline, `gave up waiting for ${condition}`);
}

const sh = async (sandbox, command, options) =>
  (await sandbox.commands.run(command, options)).stdout;

// Of exactly that class, since many of the SDK's extend one another.
function refused(promise, name, words = /./) {
  return assert.rejects(promise, (error) => {
    assert.equal(error.constructor, e2b[name], error.stack);
    assert.match(error.message, words);
    return true;
  });
}

async function ids(options) {
  const found = [];
  for (const pages = Sandbox.list(options); pages.hasNext; )
    found.push((await pages.nextItems()).map((each) => each.sandboxId));
  return found;
}

async function lives() {
  const metadata = { "made by": "a+b & c=100%25 é" };
  const order = { metadata, envs: { GREETING: "hi there" }, timeoutMs: 600_000 };
  const first = await Sandbox.create({ ...order, idempotencyKey: "once" });
  const again = await Sandbox.create({ ...order, idempotencyKey: "once" });
  const [second, third] = [await Sandbox.create(), await Sandbox.create("base", { metadata })];
  const [a, b, c] = [first, second, third].map((each) => each.sandboxId);
  assert.equal(again.sandboxId, a);
  assert.equal(await sh(again, "echo $GREETING"), "hi there\n");

  const info = await first.getInfo();
  const left = async (sandbox) => Math.ceil(((await sandbox.getInfo()).endAt - Date.now()) / 1e5);
  assert.deepEqual(
    [info.state, info.templateId, info.metadata, info.cpuCount, info.memoryMB, info.lifecycle],
    ["running", "base", metadata, 2, 2048, { onTimeout: "kill", autoResume: false }],
  );
  assert.deepEqual([await left(first), await left(second)], [6, 3]);
  await first.setTimeout(200_000);
  await Sandbox.connect(b, { timeoutMs: 100_000 });
  await Sandbox.connect(c, { timeoutMs: 900_000 });
  assert.deepEqual([await left(first), await left(second), await left(third)], [2, 3, 9]);

  const cat = await second.commands.run("cat", { background: true, stdin: true, timeoutMs: 0 });
  assert.deepEqual([await second.pause(), await second.pause()], [true, false]);
  await refused(cat.wait(), "SandboxNotRunningError", /paused/);
  assert.equal(await second.isRunning(), false);
  await refused(second.commands.run("true"), "SandboxNotRunningError", /paused/);
  await refused(second.files.read("x"), "SandboxNotRunningError", /paused/);
  await refused(second.setTimeout(1000), "SandboxNotFoundError");

  assert.deepEqual(await ids(), [[c, b, a]]);
  assert.deepEqual(await ids({ limit: 2 }), [[c, b], [a]]);
  assert.deepEqual(await ids({ limit: 1, order: "asc" }), [[a], [b], [c]]);
  assert.deepEqual(await ids({ limit: 1, query: { metadata } }), [[c], [a]]);
  assert.deepEqual(await ids({ query: { metadata: { "made by": "a" } } }), [[]]);
  assert.deepEqual(await ids({ query: { state: ["paused"] } }), [[b]]);
  assert.deepEqual(await ids({ query: { state: ["paused", "running"] } }), [[c, b, a]]);
  assert.deepEqual(await ids({ query: { template: "other" } }), [[]]);
  const startedAfter = (await second.getInfo()).startedAt;
  assert.deepEqual(await ids({ query: { startedAfter } }), [[c, b]]);

  await second.connect();
  assert.equal(await second.isRunning(), true);
  const back = await second.commands.connect(cat.pid);
  await back.sendStdin("thawed");
  await until(() => back.stdout === "thawed");
  await second.files.write("kept", "on disk");
  await second.pause({ mode: "filesystem" });
  await second.connect();
  await until(async () => !(await second.commands.list()).length);
  assert.equal(await second.files.read("kept"), "on disk");

  const doomed = await third.commands.run("sleep 600", { background: true });
  assert.deepEqual([await third.kill(), await third.kill()], [true, false]);
  await refused(doomed.wait(), "SandboxNotRunningError");
  assert.equal(await third.isRunning(), false);
  await refused(third.files.list("."), "SandboxNotRunningError");
  for (const id of [c, a.slice(0, 8), "no such"]) {
    await refused(Sandbox.getInfo(id), "SandboxNotFoundError");
    await refused(Sandbox.connect(id), "SandboxNotFoundError");
    await refused(Sandbox.pause(id), "SandboxNotFoundError");
    assert.equal(await Sandbox.kill(id), false);
  }
  await second.kill();
  return a;
}

async function commands(sandbox) {
  const { commands } = sandbox;
  const who = "whoami; pwd -P; echo ~ $USER";
  assert.equal(await sh(sandbox, who, { user: "user" }), "user\n/home/user\n/home/user user\n");
  const placed = { cwd: "/tmp", envs: { A: "b=c é", ANTHROPIC_API_KEY: "sk-mine" } };
  const seen = await sh(sandbox, "echo $PWD $A; env | grep -c sk-mine; cat", placed);
  assert.equal(seen, "/tmp b=c é\n0\n");
  const failure = { exitCode: 7, stdout: "out\n", stderr: "err\n", error: "exit status 7" };
  await assert.rejects(commands.run("echo out; echo err >&2; exit 7"), failure);
  await assert.rejects(commands.run("no-such-program"), { exitCode: 127 });
  await refused(commands.run("true", { cwd: "absent" }), "InvalidArgumentError", /user\/absent/);
  const lines = Array.from({ length: 300_000 }, (_, i) => `${i + 1}\n`).join("");
  assert.ok((await sh(sandbox, "seq 300000")) === lines);

  const options = { background: true, stdin: true, envs: { A: "b" }, cwd: "~" };
  const echo = await commands.run("echo $$; exec cat", options);
  await until(() => echo.stdout === `${echo.pid}\n`);
  const args = ["-l", "-c", "echo $$; exec cat"];
  const listed = { pid: echo.pid, cmd: "/bin/bash", args, envs: { A: "b" }, cwd: "/home/user" };
  assert.deepEqual(await commands.list(), [listed]);
  const other = await commands.connect(echo.pid);
  await commands.sendStdin(echo.pid, "one ");
  await until(() => other.stdout === "one " && echo.stdout.endsWith("one "));
  await Promise.all([echo.disconnect(), other.disconnect()]);
  const back = await commands.connect(echo.pid);
  const input = commands.streamInput(echo.pid);
  await input.send("two ");
  await until(() => back.stdout === "two ");
  await input.send("x".repeat(200_000));
  await input.close();
  await commands.closeStdin(echo.pid);
  assert.ok((await back.wait()).stdout === `two ${"x".repeat(200_000)}`);

  const deaf = await commands.run("sleep 601 & sleep 602", { background: true });
  await refused(commands.sendStdin(deaf.pid, "x"), "SandboxError", /input is closed/);
  assert.deepEqual([await deaf.kill(), await deaf.kill()], [true, false]);
  await assert.rejects(deaf.wait(), { exitCode: -1, error: "signal: killed" });
  await refused(commands.connect(999_999), "NotFoundError");
  await refused(commands.sendStdin(999_999, "x"), "NotFoundError");
  await refused(commands.streamInput(999_999).close(), "NotFoundError");

  await sh(sandbox, "nohup sleep 603 >/dev/null 2>&1 &");
  await refused(commands.run("sleep 604", { timeoutMs: 300 }), "TimeoutError");
  await until(async () => !(await commands.list()).length);
  const sleepers = "cat /proc/*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -o 'slee[p] 60.'";
  assert.equal(await sh(sandbox, sleepers), "sleep 603\n");
}

async function terminals({ pty, commands }) {
  let screen = "";
  const onData = (bytes) => void (screen += Buffer.from(bytes));
  const shell = await pty.create({ cols: 91, rows: 17, onData, cwd: "/tmp", envs: { A: "b" } });
  const type = (text) => pty.sendInput(shell.pid, Buffer.from(text));
  await type("echo $(stty size) $TERM $PWD $A\n");
  await until(() => screen.includes("17 91 xterm-256color /tmp b"));
  await pty.resize(shell.pid, { cols: 120, rows: 40 });
  await shell.disconnect();
  const back = await pty.connect(shell.pid, { onData });
  await type("sh -c 'stty size; exec sleep 600'\n");
  await until(() => screen.includes("40 120"));
  await type("\x03");
  await until(() => screen.includes("^C"));
  const input = pty.streamInput(shell.pid);
  await input.send("exit 5\n");
  await assert.rejects(back.wait(), { exitCode: 5 });
  await input.close();

  const doomed = await pty.create({ cols: 80, rows: 24, onData() {} });
  assert.deepEqual([await pty.kill(doomed.pid), await pty.kill(doomed.pid)], [true, false]);
  await assert.rejects(doomed.wait(), { exitCode: -1 });
  assert.deepEqual(await commands.list(), []);
}

async function files(sandbox) {
  const { files } = sandbox;
  const path = "/home/user/a b/é.bin";
  const written = await files.write("a b/é.bin", new Blob([BYTES]));
  assert.deepEqual([written.name, written.type, written.path], ["é.bin", "file", path]);
  assert.ok(BYTES.equals(await files.read(path, { format: "bytes" })));
  const stream = await files.read("~/a b/é.bin", { format: "stream", gzip: true });
  assert.ok(BYTES.equals(Buffer.from(await new Response(stream).arrayBuffer())));
  for (const how of [{ useOctetStream: true }, { gzip: true }, {}]) {
    await files.write("/tmp/note", "a long one, at first\r\n--", how);
    assert.equal(await files.read("/tmp/note"), "a long one, at first\r\n--");
    await files.write("/tmp/note", "", how);
    assert.equal(await files.read("/tmp/note"), "");
  }
  const many = ['d/"one";', "d/empty", "d/e/.git/config"].map((name) => ({
    path: name,
    data: name === "d/empty" ? "" : name,
  }));
  const names = (entries) => entries.map((each) => each.path.replace("/home/user/", ""));
  assert.deepEqual(names(await files.write(many)), names(many));
  for (const each of many) assert.equal(await files.read(each.path), each.data);

  await sh(sandbox, "ln -s e d/link; chmod 750 d/empty; touch -d @1000000000.25 d/empty");
  assert.deepEqual(names(await files.list("d")), ['d/"one";', "d/e", "d/empty", "d/link"]);
  assert.deepEqual(names(await files.list("d", { depth: 2 })).slice(1, 4), ["d/e", "d/e/.git", "d/empty"]);
  assert.deepEqual(names(await files.list("d/link", { depth: 9 })), ["d/link/.git", "d/link/.git/config"]);
  assert.deepEqual(await files.getInfo("d/empty"), {
    ...{ name: "empty", type: "file", path: "/home/user/d/empty", size: 0, mode: 0o750 },
    ...{ permissions: "-rwxr-x---", owner: "user", group: "user", metadata: undefined },
    ...{ modifiedTime: new Date(1_000_000_000_250), symlinkTarget: undefined },
  });
  const link = await files.getInfo("d/link");
  assert.deepEqual([link.type, link.symlinkTarget], ["symlink", "/home/user/d/e"]);
  assert.deepEqual([await files.makeDir("m/n"), await files.makeDir("m/n")], [true, false]);

  // Each of these folders is a mount of its own.
  assert.equal((await files.rename("d", "/tmp/new/d")).type, "dir");
  assert.equal((await files.rename("/tmp/new/d/e", "/tmp/new/d/f")).path, "/tmp/new/d/f");
  assert.equal(await files.read("/tmp/new/d/f/.git/config"), "d/e/.git/config");
  await refused(files.rename(path, path.replace("user", "sandbox")), "InvalidArgumentError");
  await files.remove("/tmp/new");
  await files.remove("/tmp/new");
  const there = await Promise.all(["d", "/tmp/new", `${path}/x`, path].map((p) => files.exists(p)));
  assert.deepEqual(there, [false, false, false, true]);

  for (const call of ["read", "list", "getInfo", "watchDir"])
    await refused(files[call]("absent"), "FileNotFoundError", /absent/);
  await refused(files.rename("absent", "x"), "FileNotFoundError");
  await refused(files.read("m"), "InvalidArgumentError", /folder/);
  await refused(files.write("m", new Blob(Array(40).fill(BYTES))), "InvalidArgumentError");
  await refused(files.list(path), "InvalidArgumentError");
  await refused(files.makeDir(path), "InvalidArgumentError");
  await refused(files.remove(""), "InvalidArgumentError");
  await refused(files.write("/usr/x", "x"), "SandboxError", /403.*Read-only/);
}

async function watches(sandbox) {
  const { files } = sandbox;
  await files.makeDir("w/old");
  const [flat, deep] = [[], []];
  let ending;
  const note = (into) => (event) => void into.push(`${event.type} ${event.name}`);
  const sizes = [];
  const noteWithSize = (event) => void (note(deep)(event), sizes.push(event.entry?.size));
  await files.watchDir("w", note(flat), { onExit: (error) => void (ending = error) });
  const watch = await files.watchDir("w", noteWithSize, { recursive: true, includeEntry: true });
  await files.write("w/a", "12345");
  await until(() => sizes.includes(5));
  await sh(sandbox, "cd w; chmod 600 a; mv a b; rm b; >old/x; mkdir -p new/er; >new/er/y");
  await until(() => deep.includes("create new/er/y"));
  await sh(sandbox, "cd w; mv new moved");
  await until(() => deep.includes("create moved") && flat.includes("create moved"));
  await sh(sandbox, "rm w/moved/er/y");
  await until(() => deep.includes("remove moved/er/y"));
  const ofFile = ["create a", "write a", "chmod a", "rename a", "create b", "remove b"];
  assert.deepEqual(flat, [...ofFile, "create new", "rename new", "create moved"]);
  assert.ok(deep.includes("create old/x"));
  await watch.stop();
  await files.remove("w");
  await until(() => ending);
  assert.ok(ending instanceof e2b.NotFoundError, ending.stack);
}

async function signatures(sandbox) {
  const form = new FormData();
  form.append("file", new Blob(["signed"]), "other-name");
  const post = async (url) => (await fetch(url, { method: "POST", body: form })).status;
  assert.equal(await post(await sandbox.uploadUrl("up/load")), 200);
  const url = await sandbox.downloadUrl("up/load", { useSignatureExpiration: 600 });
  assert.equal(await (await fetch(url)).text(), "signed");
  const expired = await sandbox.downloadUrl("up/load", { useSignatureExpiration: -5 });
  const ofNothing = `${await sandbox.downloadUrl("")}&path=%FF/../.profile`;
  for (const wrong of [url.replace("up%2Fload", ".profile"), `${url}0`, expired, ofNothing])
    assert.equal((await fetch(wrong)).status, 401);
  assert.equal(await post(url), 401);
}

async function unsupported(sandbox) {
  const calls = [
    () => sandbox.createSnapshot(),
    () => sandbox.listSnapshots().nextItems(),
    () => sandbox.getMetrics(),
    () => sandbox.fork(),
    () => sandbox.updateNetwork({ allowOut: ["site1.test"] }),
    () => sandbox.commands.run("id", { user: "root" }),
    () => sandbox.files.read(".profile", { user: "root" }),
    () => sandbox.files.list(".", { user: "root" }),
    () => sandbox.files.write("x", "x", { metadata: { a: "b" } }),
    () => Sandbox.create({ volumeMounts: { "/data": "volume" } }),
    () => Sandbox.create({ network: { allowOut: ["0.0.0.0/0"] } }),
    () => Sandbox.create({ network: { denyOut: ["192.0.2.0/24"] } }),
    () => Sandbox.create({ network: { rules: { "site1.test": [{}] } } }),
    () => e2b.Volume.create("volume"),
    () => e2b.Template.exists("template"),
  ];
  for (const call of calls) await assert.rejects(call(), /Paddock does not support/, `${call}`);
  assert.match(sandbox.getHost(80), /\.invalid$/);
  await refused(Sandbox.create("absent"), "SandboxError", /404.*absent/);
  await refused(Sandbox.create({ timeoutMs: 1e9 }), "SandboxError", /400.*86400/);
  assert.deepEqual(await ids(), [[sandbox.sandboxId]]);
}

// Up and down again in pieces, so that neither end need hold it.
async function large({ files }, mebibytes) {
  const [sent, received] = [createHash("sha1"), createHash("sha1")];
  async function* pieces() {
    for (let i = 0; i < mebibytes; i++) {
      const piece = Buffer.alloc(1 << 20, BYTES.subarray(i));
      sent.update(piece);
      yield piece;
    }
  }
  await files.write("large", pieces());
  for await (const piece of await files.read("large", { format: "stream" })) received.update(piece);
  assert.equal(received.digest("hex"), sent.digest("hex"));
}

const scope = { e2b, Sandbox, assert, until, sh, refused, ids, kept: {} };
const scenes = { lives, commands, terminals, files, watches, signatures, unsupported, large };
const all = { ...scope, ...scenes };
const AsyncFunction = until.constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const run = new AsyncFunction(...Object.keys(all), JSON.parse(line));
  const outcome = await run(...Object.values(all)).then(
    (value) => ({ value }),
    (error) => ({ error: error.stack }),
  );
  console.log(JSON.stringify(outcome));
}
