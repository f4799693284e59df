import {
  CircleCheck,
  CircleDashed,
  CircleQuestionMark,
  CircleX,
  History,
  type LucideIcon,
} from "lucide-preact";
import type { VNode } from "preact";

import type { Result, Summary } from "../api/types";
import { Spinner } from "./states";

// Each has a word, a shape and a colour of its own. Nothing else in the app is filled with green.
const VERDICTS: Record<Result | "unchecked", [LucideIcon, string]> = {
  passed: [CircleCheck, "Passed"],
  failed: [CircleX, "Failed"],
  inconclusive: [CircleQuestionMark, "Inconclusive"],
  stale: [History, "Stale"],
  unchecked: [CircleDashed, "Not checked"],
};

export function Verdict({ result }: { result: Result | "running" | null }): VNode {
  if (result === "running")
    return (
      <span class="verdict running">
        <Spinner /> Checking
      </span>
    );
  const [Icon, word] = VERDICTS[result ?? "unchecked"];
  return (
    <span class={`verdict ${result ?? "unchecked"}`}>
      <Icon /> {word}
    </span>
  );
}

export function verdictOf(workspace: Summary): Result | "running" | null {
  return workspace.checking ? "running" : workspace.check_result;
}

export type Tone = "waiting" | "busy" | "broken" | "idle" | "resting";

const STATES: Record<Summary["state"], [Tone, string]> = {
  starting: ["busy", "Starting"],
  active: ["idle", "Idle"],
  paused: ["resting", "Paused"],
  error: ["broken", "Could not start"],
  dying: ["busy", "Ending"],
  ended: ["resting", "Ended"],
  dead: ["resting", "Ended"],
};

const WAITS = {
  permission: "Needs permission",
  question: "Has a question",
  extension: "Needs budget",
};

export function stateOf(workspace: Summary): [Tone, string] {
  const [waiting] = workspace.waiting;
  if (waiting) return ["waiting", WAITS[waiting.type]];
  if (workspace.queue) return ["busy", `Number ${workspace.queue.position} in the queue`];
  if (workspace.working) return ["busy", "Working"];
  if (workspace.awaits_approval) return ["waiting", "Needs approval"];
  return STATES[workspace.state];
}

export function State({ workspace }: { workspace: Summary }): VNode {
  const [tone, words] = stateOf(workspace);
  return <span class={`state ${tone}`}>{words}</span>;
}
