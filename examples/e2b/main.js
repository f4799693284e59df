// E2B's own SDK against `paddock serve`. Nothing here is Paddock's but the three variables that
// docs/e2b-api.md names. Run it with `npm install && node main.js`.
import { CommandExitError, Sandbox } from "e2b";

const sandbox = await Sandbox.create({ timeoutMs: 60_000, metadata: { example: "words" } });
try {
  await sandbox.files.write([
    { path: "words.txt", data: "the horse and the gate and the field\n" },
    { path: "count.sh", data: "tr ' ' '\\n' <\"$1\" | sort | uniq -c | sort -rn | head -2\n" },
  ]);
  await sandbox.commands.run("sh count.sh words.txt", {
    onStdout: (text) => process.stdout.write(text),
  });

  try {
    await sandbox.commands.run("grep -q unicorn words.txt");
  } catch (error) {
    if (!(error instanceof CommandExitError)) throw error;
    console.log(`No unicorn: grep ended with ${error.exitCode}.`);
  }

  // A process outlasts a pause, and whoever has the sandbox's id can go back to it.
  const { pid } = await sandbox.commands.run("tr a-z A-Z", { background: true, stdin: true });
  await sandbox.pause();
  const resumed = await Sandbox.connect(sandbox.sandboxId);
  const shouting = await resumed.commands.connect(pid);
  await shouting.sendStdin("still here");
  await shouting.closeStdin();
  console.log((await shouting.wait()).stdout);
} finally {
  await sandbox.kill();
}
