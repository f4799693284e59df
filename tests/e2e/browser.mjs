// Drives headless Chromium. Each line of stdin is the body of an async function, which has
// `page(name)`: a tab with cookies of its own; and `load(module)`. Each is answered with a line of JSON.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [modules, executablePath] = process.argv.slice(2);
const load = (name) => createRequire(`${modules}/`)(`${modules}/${name}`);
const browser = await load("playwright-core").chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic"],
});
const pages = new Map();

async function page(name) {
  if (!pages.has(name)) {
    const context = await browser.newContext({ locale: "en-US", reducedMotion: "reduce" });
    context.setDefaultTimeout(60000);
    const tab = Object.assign(await context.newPage(), { complaints: [], requested: [] });
    tab.on("console", (line) => line.type() === "error" && tab.complaints.push(line.text()));
    tab.on("pageerror", (error) => tab.complaints.push(error.stack));
    tab.on("request", (request) => tab.requested.push(request.url()));
    pages.set(name, tab);
  }
  return pages.get(name);
}

const AsyncFunction = page.constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const answer = await new AsyncFunction("page", "load", JSON.parse(line))(page, load).then(
    (value) => ({ value }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(answer));
}
await browser.close();
