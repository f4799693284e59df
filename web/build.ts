// Bundles the app, and prints its files as rows of the table in src/server/front/assets.h.
import { build, type Metafile } from "esbuild";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { gzipSync } from "node:zlib";

const TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".txt": "text/plain",
};

function literal(bytes: Uint8Array): string {
  const escaped = Buffer.from(bytes)
    .toString("latin1")
    .replace(/[^ -~]|["\\?]/g, (byte) => "\\" + byte.charCodeAt(0).toString(8).padStart(3, "0"));
  return `"${escaped}"`;
}

function printRow(name: string, content: string): void {
  const plain = Buffer.from(content);
  const gzipped = gzipSync(plain, { level: 9 });
  const fields = [`"${name}"`, `"${TYPES[extname(name)]}; charset=utf-8"`];
  fields.push(literal(plain), literal(gzipped), `${plain.length}`, `${gzipped.length}`);
  console.log(`    {${fields.join(", ")}},`);
}

/** The licences of what is bundled, which must travel with it. */
function licences(metafile: Metafile): string {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  return [...new Set(folders)]
    .sort()
    .flatMap((folder) =>
      readdirSync(folder)
        .filter((name) => /^licen[cs]e/i.test(name))
        .map((name) => {
          const title = folder.replace(/.*node_modules\//, "");
          return `==== ${title} ====\n\n${readFileSync(`${folder}/${name}`, "utf8")}\n`;
        }),
    )
    .join("\n");
}

const { outputFiles, metafile } = await build({
  entryPoints: ["src/main.tsx", "src/styles/index.css"],
  entryNames: "[name]-[hash]",
  chunkNames: "[name]-[hash]",
  outdir: "out",
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox120", "safari17.5"],
  legalComments: "none",
  metafile: true,
  write: false,
  logLevel: "warning",
});

const notices = licences(metafile);
const noticesName = `licences-${createHash("sha256").update(notices).digest("hex").slice(0, 8)}.txt`;
const names = [noticesName, ...outputFiles.map((file) => basename(file.path))];

printRow(noticesName, notices);
for (const file of outputFiles) printRow(basename(file.path), file.text);
// The page names a file without its hash.
printRow(
  "index.html",
  readFileSync("src/index.html", "utf8").replace(/\/app\/(\w+)\.(\w+)/g, (path, stem, ending) => {
    const name = names.find((each) => each.startsWith(`${stem}-`) && each.endsWith(`.${ending}`));
    if (!name) throw new Error(`index.html names ${path}, which was not built`);
    return `/app/${name}`;
  }),
);
