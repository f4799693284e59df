// From git's patch to rows that can be drawn.
import { diffWordsWithSpace, parsePatch, type StructuredPatch } from "diff";

import { request } from "../../api/client";
import type { Change } from "../../api/types";
import { reveal } from "../../lib/format";
import { highlight, type Token } from "../../lib/highlight";

/** Of the patch's text. The files beyond it are named, and not shown. */
const MOST_CHARACTERS = 16 * 2 ** 20;
const LONGEST_COMPARED = 400;

export interface Line {
  kind: "context" | "added" | "removed";
  text: string;
  old?: number;
  new?: number;
  /** It is the last of its file, and has no line break. */
  isUnended?: boolean;
  /** The line on the other side that it replaces, or that replaces it. */
  twin?: Line;
  hunk: Hunk;
}

interface Hunk {
  heading: string;
  lines: Line[];
}

export interface FileDiff {
  path: string;
  status: Change["status"];
  remarks: string[];
  hunks: Hunk[];
  added: number;
  removed: number;
}

export interface Patch {
  files: FileDiff[];
  isCut: boolean;
}

const MODES: Record<string, string> = {
  100644: "an ordinary file",
  100755: "an executable",
  120000: "a symbolic link",
  160000: "a submodule",
};

/** A run of removed lines, and the added ones after it, are paired off in order. */
function pair(lines: Line[]): void {
  let removed: Line[] = [];
  let paired = 0;
  lines.forEach((line, index) => {
    if (line.kind !== "added" && lines[index - 1]?.kind !== "removed") [removed, paired] = [[], 0];
    if (line.kind === "context") removed = [];
    else if (line.kind === "removed") removed.push(line);
    else if ((line.twin = removed[paired++])) line.twin.twin = line;
  });
}

function readHunk(given: StructuredPatch["hunks"][number]): Hunk {
  let { oldStart: old, newStart: next } = given;
  const hunk: Hunk = { heading: `Line ${given.newLines ? next : old}`, lines: [] };
  for (const line of given.lines) {
    const text = line.slice(1);
    if (line[0] === "\\") hunk.lines.at(-1)!.isUnended = true;
    else if (line[0] === "+") hunk.lines.push({ kind: "added", text, new: next++, hunk });
    else if (line[0] === "-") hunk.lines.push({ kind: "removed", text, old: old++, hunk });
    else hunk.lines.push({ kind: "context", text, old: old++, new: next++, hunk });
  }
  pair(hunk.lines);
  return hunk;
}

function readFile(given: StructuredPatch): FileDiff {
  const { isCreate, isDelete, isRename, isBinary, oldMode, newMode } = given;
  const [before = "", after = ""] = [given.oldFileName?.slice(2), given.newFileName?.slice(2)];
  const hunks = given.hunks.map(readHunk);
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const remarks = [
    isRename && `It was ${reveal(before)}.`,
    newMode && (oldMode || newMode !== "100644") && `It is now ${MODES[newMode]}.`,
    isBinary && "It is binary, and so is not shown.",
    !isBinary && !hunks.length && (isCreate || isDelete) && "It is empty.",
  ];
  return {
    path: isDelete ? before : after,
    status: isCreate ? "added" : isDelete ? "deleted" : isRename ? "renamed" : "modified",
    remarks: remarks.filter((each) => typeof each === "string"),
    hunks,
    added: lines.filter((line) => line.kind === "added").length,
    removed: lines.filter((line) => line.kind === "removed").length,
  };
}

/** Git gives a file that changes its type as one that goes and one that comes. */
function joinHalves(files: FileDiff[]): FileDiff[] {
  const byPath = new Map<string, FileDiff>();
  for (const file of files) {
    const gone = byPath.get(file.path);
    const hunks = [...(gone?.hunks ?? []), ...file.hunks];
    byPath.set(
      file.path,
      gone ? { ...file, status: "modified", hunks, removed: gone.removed } : file,
    );
  }
  return [...byPath.values()];
}

export async function loadPatch(path: string, turn: string | null): Promise<Patch> {
  const query = new URLSearchParams({ text_only: "true", ...(turn && { turn }) });
  const response = await request("GET", `${path}/diff?${query}`);
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let piece; text.length <= MOST_CHARACTERS && !(piece = await reader.read()).done;)
    text += piece.value;
  const isCut = text.length > MOST_CHARACTERS;
  if (isCut) {
    await reader.cancel();
    text = text.slice(0, text.lastIndexOf("\ndiff --git ") + 1);
  }
  return { files: text ? joinHalves(parsePatch(text).map(readFile)) : [], isCut };
}

/** A carriage return is shown only where it is what has changed. */
function shown({ text, twin }: Line): string {
  const hidesReturn = text.endsWith("\r") && (twin?.text.endsWith("\r") ?? true);
  return reveal(hidesReturn ? text.slice(0, -1) : text);
}

const coloured = new WeakMap<Hunk, { language: string; tokens: Map<Line, Token[]> }>();

/** Each side of a hunk is highlighted whole, since a comment or a string can span lines. */
function colour(line: Line, language: string): Token[] {
  let known = coloured.get(line.hunk);
  if (known?.language !== language) {
    const tokens = new Map<Line, Token[]>();
    for (const other of ["added", "removed"]) {
      const side = line.hunk.lines.filter((each) => each.kind !== other);
      highlight(side.map(shown), language).forEach((each, index) => tokens.set(side[index]!, each));
    }
    coloured.set(line.hunk, (known = { language, tokens }));
  }
  return known.tokens.get(line)!;
}

/** For each character, whether it differs from the twin. Empty if nearly all do. */
function changedCharacters(line: Line): boolean[] {
  const [own, other] = [shown(line), line.twin ? shown(line.twin) : ""];
  if (!other || own.length > LONGEST_COMPARED || other.length > LONGEST_COMPARED) return [];
  const isNew = line.kind === "added";
  const marks = (isNew ? diffWordsWithSpace(other, own) : diffWordsWithSpace(own, other))
    .filter((part) => !(isNew ? part.removed : part.added))
    .flatMap((part) => Array<boolean>(part.value.length).fill(part.added || part.removed));
  return marks.filter(Boolean).length > 0.6 * own.trim().length ? [] : marks;
}

export function tokensOf(line: Line, language: string): Token[] {
  const marks = changedCharacters(line);
  if (!marks.length) return colour(line, language);
  const split: Token[] = [];
  let at = 0;
  for (const { text, kind } of colour(line, language)) {
    for (let from = 0, to = 1; to <= text.length; to++)
      if (to === text.length || marks[at + to] !== marks[at + from]) {
        split.push({ text: text.slice(from, to), kind: marks[at + from] ? `${kind} word` : kind });
        from = to;
      }
    at += text.length;
  }
  return split;
}
