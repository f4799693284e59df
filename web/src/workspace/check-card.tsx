import { Check as Tick, X } from "lucide-preact";
import type { VNode } from "preact";

import { begin } from "../api/client";
import type { Check, Result, Status, Step } from "../api/types";
import { count, duration, reveal, shortId } from "../lib/format";
import { Verdict } from "../ui/badges";
import { Output } from "../ui/code";
import { Action, Ago } from "../ui/controls";
import { Fold } from "../ui/fold";
import { Words } from "../ui/states";
import type { CheckRun } from "./entry-types";
import { useWorkspace } from "./store";

export function Steps({ steps, opensFailure }: { steps: Step[]; opensFailure: boolean }): VNode {
  return (
    <div class="steps">
      {steps.map((step, index) => (
        <Fold
          key={index}
          isOpen={opensFailure && step.exit_status !== 0}
          summary={
            <>
              {step.exit_status ? <X class="bad" /> : <Tick />}
              <code class="line">{reveal(step.command)}</code>
              <span class="aside">
                {["setup", "service"].includes(step.role) && `${step.role} · `}
                exit {step.exit_status} · {duration(step.duration_ms)}
              </span>
            </>
          }
        >
          {() => <Output text={step.output} />}
        </Fold>
      ))}
    </div>
  );
}

/** Why a record says nothing of the draft as it is now, if it does not. */
function outdatedBy(record: Check, status: Status): string | undefined {
  if (record.tree !== status.draft.tree) return "The draft has changed since.";
  if (record.environment.id !== status.environment.approved?.id)
    return "The environment has changed since.";
  if (record.result === "passed" && status.check_result !== "passed")
    return "A later check did not pass.";
  return undefined;
}

const MEANINGS = {
  passed: ["Every command exited 0 in a clean sandbox.", "It passed then, and proves nothing now."],
  failed: ["A command failed on this draft.", "A command failed."],
  other: ["It proves nothing.", "It proved nothing."],
};

function describe({ result }: Check, outdated?: string): string {
  const [now, then] = MEANINGS[result === "passed" || result === "failed" ? result : "other"];
  return outdated ? `${then} ${outdated}` : now!;
}

function Decisive({ record }: { record: Check }): VNode {
  return (
    <Fold
      class="caution"
      summary={`The draft changes ${count(record.decisive_count, "file")} that the checks rest on`}
    >
      {() => (
        <ul>
          {record.decisive_files.map(({ path, status, why }) => (
            <li key={path}>
              <code>{reveal(path)}</code> {status}: {why}
            </li>
          ))}
        </ul>
      )}
    </Fold>
  );
}

export function CheckCard({ run }: { run: CheckRun }): VNode {
  const status = useWorkspace().now;
  const { record, tree } = run;
  // The log can be a moment ahead of the status, and then this is the newer of the two.
  const isAhead =
    (run.endedAt ?? Math.floor(run.key)) > status.last_event || (status.checking && !record);
  const outdated = record && !isAhead ? outdatedBy(record, status) : undefined;
  // Only a pass can mislead by growing old. A failure stays what it was.
  const result: Result | "running" = !record
    ? isAhead
      ? "running"
      : "inconclusive"
    : outdated && record.result === "passed"
      ? "stale"
      : record.result;
  const turn = status.turns.find((each) => each.draft_tree === tree);
  return (
    <div class={`card check ${result}`}>
      <div class="row">
        <Verdict result={result} />
        <span class="grow">
          {record
            ? describe(record, outdated)
            : isAhead
              ? "In a clean sandbox that has only the draft."
              : "It was cut short, and proves nothing."}
        </span>
      </div>
      {record?.obstacle && (
        <p>
          <Words text={record.obstacle.text} />
        </p>
      )}
      {record && record.steps.length > 0 && <Steps steps={record.steps} opensFailure={!outdated} />}
      {record && record.decisive_count > 0 && <Decisive record={record} />}
      <p class="facts">
        <span>
          {tree === status.draft.tree ? "This draft" : "An earlier draft"},{" "}
          <code title={tree}>{shortId(tree)}</code>
          {turn && `, from turn ${turn.turn_number}`}
        </span>
        {!!record?.duration_ms && <span>{duration(record.duration_ms)}</span>}
        <Ago at={run.at} />
      </p>
    </div>
  );
}

export function RunCheck(props: { children: string; class?: string; options?: object }): VNode {
  const workspace = useWorkspace();
  const run = (): Promise<void> =>
    begin(`${workspace.path}/verify`, props.options).then(() => workspace.refresh());
  return (
    <Action class={props.class} run={run}>
      {props.children}
    </Action>
  );
}
