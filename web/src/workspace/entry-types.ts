// What the log's events come to. An entry is never changed in place, so a view can tell by identity.
import type { Check, Environment, LeftOut, Request, Step } from "../api/types";

interface Common {
  /** The sequence number of the event that began it, and a fraction if that began several. */
  key: number;
  session: string;
  at: string;
}

export interface Message extends Common {
  type: "message";
  text: string;
  user?: string;
  attachments: string[];
  repairRound?: number;
}

export interface Reply extends Common {
  type: "reply" | "reasoning";
  text: string;
  isOpen: boolean;
}

export interface Tool extends Common {
  type: "tool";
  name: string;
  kind: string;
  summary: string;
  /** Its arguments, as far as they have come. */
  input: string;
  command?: string;
  output?: string;
  state: "running" | "completed" | "failed";
  durationMs?: number;
}

export interface Command extends Common {
  type: "command";
  line: string;
  by: string;
  isRunning: boolean;
  /** Null if it was cut off. */
  status?: number | null;
  trouble?: string;
  output?: string;
  durationMs?: number;
}

export interface Asked extends Common {
  type: "asked";
  request: Request;
  outcome?: "allow" | "deny" | "withdrawn";
  answers?: string[];
}

export interface Proposal extends Common {
  type: "environment";
  environment: Environment;
  wasAskedFor?: boolean;
}

export interface CheckRun extends Common {
  type: "check";
  id: string;
  tree: string;
  /** Missing while it runs. */
  record?: Check;
  /** A sequence number. */
  endedAt?: number;
}

export interface Rehearsal extends Common {
  type: "test";
  passed: boolean;
  steps: Step[];
}

export interface Doubt extends Common {
  type: "doubt";
  checkId: string;
  text: string;
}

export interface Refusal extends Common {
  type: "refusal";
  host: string;
}

export interface PreviewRun extends Common {
  type: "preview";
  user: string;
  command: string;
  state: "starting" | "ready" | "ended";
  expiresAt?: string | null;
  text: string;
}

export interface Kept extends Common {
  type: "kept";
  count: number | "several";
  leftOut: LeftOut[];
}

export interface Dropped extends Common {
  type: "unsent";
  message: Queued;
  why: string;
}

export interface Note extends Common {
  type: "note";
  text: string;
  isFailure?: boolean;
}

export type Entry =
  | Message
  | Reply
  | Tool
  | Command
  | Asked
  | Proposal
  | CheckRun
  | Rehearsal
  | Doubt
  | Refusal
  | PreviewRun
  | Kept
  | Dropped
  | Note;

/** An entry as a handler gives it, before the log has stamped it. */
export type Fresh<E = Entry> = E extends Entry ? Omit<E, keyof Common> : never;

export interface Queued {
  id: string;
  session: string;
  text: string;
  user?: string;
}
