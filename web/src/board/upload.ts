// From a folder that a person chose to the API's `upload`.
import ignore, { type Ignore } from "ignore";

import { call } from "../api/client";
import type { LeftOut } from "../api/types";
import { megabytes, toBase64 } from "../lib/files";
import { count } from "../lib/format";

// The server's limits. In base64, and with its names, a folder must fit a body of 16 MiB.
const MOST_FILES = 20_000;
const MOST_BODY = 16 * 2 ** 20;
const BYTES_FOR_EACH = 64;

export interface Folder {
  name: string;
  files: { path: string; file: File }[];
  ignored: number;
  bytes: number;
}

interface Upload {
  left_out: LeftOut[];
}

/** As git decides: from the top down, with the deepest .gitignore that speaks prevailing. */
function isIgnored(path: string, rules: Map<string, Ignore>): boolean {
  const names = path.split("/");
  return names.some((name, index) => {
    if (name === ".git" || name === "node_modules") return true;
    for (let top = index; top >= 0; top--) {
      const below = names.slice(top, index + 1).join("/") + (index < names.length - 1 ? "/" : "");
      const verdict = rules.get(names.slice(0, top).join("/"))?.test(below);
      if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
    }
    return false;
  });
}

export async function readFolder(chosen: File[]): Promise<Folder> {
  const name = chosen[0]?.webkitRelativePath.split("/")[0] ?? "";
  const all = chosen.map((file) => ({
    path: file.webkitRelativePath.slice(name.length + 1),
    file,
  }));
  const rules = new Map<string, Ignore>();
  for (const { path, file } of all)
    if (file.name === ".gitignore" && !path.includes("node_modules/"))
      rules.set(
        path.split("/").slice(0, -1).join("/"),
        ignore({ ignorecase: false, allowRelativePaths: true }).add(await file.text()),
      );
  const files = all.filter(({ path }) => !isIgnored(path, rules));
  const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  const names = files.reduce((sum, { path }) => sum + path.length + BYTES_FOR_EACH, 0);
  if (!files.length) throw new Error("that folder has no files, but for those that git ignores");
  if (files.length > MOST_FILES || (bytes * 4) / 3 + names > MOST_BODY)
    throw new Error(
      `that is ${count(files.length, "file")} and ${megabytes(bytes)}, and a browser can upload ` +
        "20,000 and about 11 MiB. Use its remote, or run `paddock login` and `paddock new` there",
    );
  return { name, files, ignored: all.length - files.length, bytes };
}

export async function upload(folder: Folder, name: string): Promise<Upload> {
  const files = [];
  for (const { path, file } of folder.files) {
    const data_b64 = await toBase64(file);
    // A browser is not told a file's mode.
    files.push({ path, data_b64, executable: atob(data_b64.slice(0, 4)).startsWith("#!") });
  }
  return call<Upload>("POST", "/uploads", { folder: name, files });
}
