// Drives headless Chromium. Each line of stdin is the body of an async function, which has
// `page(name)`: a tab with cookies of its own. Each is answered with a line of JSON.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [modules, executablePath] = process.argv.slice(2);
const { chromium } = createRequire(`${modules}/`)(`${modules}/playwright-core`);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const pages = new Map();

async function page(name) {
  if (!pages.has(name)) {
    const context = await browser.newContext();
    context.setDefaultTimeout(60000);
    pages.set(name, await context.newPage());
  }
  return pages.get(name);
}

const AsyncFunction = page.constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const answer = await new AsyncFunction("page", JSON.parse(line))(page).then(
    (value) => ({ value }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(answer));
}
await browser.close();
