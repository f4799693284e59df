import type { Bytes } from "../api/types";

export function dollars(amount: number): string {
  if (amount > 0 && amount < 0.005) return "<$0.01";
  return amount.toLocaleString("en-US", { style: "currency", currency: "USD" });
}

export function credits(amount: number): string {
  if (amount > 0 && amount < 0.005) return "<0.01";
  return amount.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en-US")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (seconds < 60) return `${(ms / 1000).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export function moment(timestamp: string): string {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function ago(timestamp: string, now: number): string {
  const minutes = Math.floor((now - Date.parse(timestamp)) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return `${count(Math.floor(minutes / (24 * 60)), "day")} ago`;
}

export function shortId(id: string): string {
  return id.slice(0, 12);
}

export function sentence(text: string): string {
  // A name that starts a message keeps its case.
  const start = /^[a-z]+[ ,]/.test(text) ? text[0]!.toUpperCase() + text.slice(1) : text;
  return /[.!?]$/.test(start) ? start : `${start}.`;
}

/** The last name in a remote's address, or in a folder's path. */
export function projectName(place: string): string {
  return place.replace(/(\.git)?\/*$/, "").replace(/.*[/:]/s, "");
}

export function textOf(bytes: Bytes): string {
  if (typeof bytes === "string") return bytes;
  return new TextDecoder().decode(Uint8Array.from(atob(bytes.base64), (c) => c.charCodeAt(0)));
}

/** A command as somebody would type it. */
export function spell(argv: Bytes[]): string {
  const words = argv.map(textOf);
  if (words.length === 3 && words[0] === "sh" && /^-e?c$/.test(words[1]!)) return words[2]!;
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(" ");
}

/** Spells out the characters that hide or reorder code, so that what is reviewed is what runs. */
export function reveal(text: string): string {
  return text.replace(
    /[^\P{Cc}\t\n]|[\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu,
    (found) => `‹U+${found.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}

const AGENTS: Record<string, string> = {
  "claude-code": "Claude Code",
  codex: "Codex",
  opencode: "OpenCode",
  builtin: "Built-in agent",
};

export function agentName(harness: string): string {
  return Object.hasOwn(AGENTS, harness) ? AGENTS[harness]! : harness;
}
