import { SquareTerminal } from "lucide-preact";
import type { VNode } from "preact";
import { memo } from "preact/compat";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

import { at } from "../api/client";
import { agentName, duration, moment, reveal, spell } from "../lib/format";
import { may } from "../lib/me";
import { Code, Output } from "../ui/code";
import { Action } from "../ui/controls";
import { Fold } from "../ui/fold";
import { Empty, Problem, Spinner } from "../ui/states";
import type { Command, Tool } from "./entry-types";
import type { Shell } from "./shell";
import { useWorkspace, type Workspace } from "./store";

const PAGE = 100;
/** As `paddock shell` starts it, with the prompt that names the workspace. */
const SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash --norc || exec sh"];

function Outcome({ entry }: { entry: Command | Tool }): VNode {
  if (entry.type === "tool" ? entry.state === "running" : entry.isRunning)
    return (
      <span class="outcome">
        <Spinner /> Running
      </span>
    );
  // An agent says whether its command failed, and not with what status.
  const words =
    entry.type === "tool"
      ? { completed: "Done", failed: "Failed", running: "" }[entry.state]
      : (entry.trouble ?? (typeof entry.status === "number" ? `Exit ${entry.status}` : "Cut off"));
  return (
    <span class={["Done", "Exit 0"].includes(words) ? "outcome" : "outcome bad"}>{words}</span>
  );
}

const Row = memo(function Row({ entry, by }: { entry: Command | Tool; by: string }): VNode {
  const line = entry.type === "tool" ? (entry.command ?? entry.summary) : entry.line;
  return (
    <Fold
      summary={
        <>
          <code class="line">{line === spell(SHELL) ? "A shell" : reveal(line)}</code>
          <span class="by">{by}</span>
          <Outcome entry={entry} />
          <span class="took">{entry.durationMs !== undefined && duration(entry.durationMs)}</span>
          <time dateTime={entry.at} title={moment(entry.at)}>
            {new Date(entry.at).toLocaleTimeString(undefined, { timeStyle: "short" })}
          </time>
        </>
      }
    >
      {() => (
        <>
          {(line.length > 60 || line.includes("\n")) && <Code text={line} language="sh" />}
          {entry.durationMs === undefined ? (
            <p class="quiet">Its output is recorded when it ends.</p>
          ) : (
            <Output text={entry.output ?? ""} />
          )}
        </>
      )}
    </Fold>
  );
});

function Commands(): VNode {
  const { log } = useWorkspace();
  const [shown, setShown] = useState(PAGE);
  const commands = log.entries
    .filter(
      (entry): entry is Command | Tool =>
        entry.type === "command" || (entry.type === "tool" && entry.kind === "bash"),
    )
    .reverse();
  if (!commands.length)
    return (
      <Empty icon={SquareTerminal} title="No command has run yet">
        Every command is listed here with its output: the agent’s, the checks’ and your team’s.
      </Empty>
    );
  return (
    <>
      <div class="commands steps">
        {commands.slice(0, shown).map((entry) => (
          <Row
            key={entry.key}
            entry={entry}
            by={entry.type === "tool" ? agentName(log.harnesses.get(entry.session)!) : entry.by}
          />
        ))}
      </div>
      {commands.length > shown && (
        <button onClick={() => setShown(shown + PAGE)}>Show earlier</button>
      )}
    </>
  );
}

function Screen({ shell }: { shell: Shell }): VNode {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => shell.showIn(element.current!), [shell]);
  const { ending, isCutOff } = shell.line;
  return (
    <>
      <div class="screen" ref={element} />
      <p class="quiet" role="status">
        {ending.value ??
          (isCutOff.value
            ? "Connecting to the shell again. What you type meanwhile will be sent."
            : "Shift+Tab leaves it. What you change joins the draft only when you keep it, under Changes.")}
      </p>
    </>
  );
}

async function open(workspace: Workspace, argv: string[]): Promise<void> {
  const { Shell } = await import("./shell");
  workspace.shell.value?.close();
  workspace.shell.value = new Shell(workspace.path, argv);
}

function isLive(shell?: Shell): boolean {
  return shell !== undefined && !shell.line.ending.value;
}

export function Terminal(): VNode {
  const workspace = useWorkspace();
  const shell = workspace.shell.value;
  const [error, setError] = useState<Error>();

  async function close(): Promise<void> {
    const ticket = shell?.line.ticket;
    await workspace.act("DELETE", ticket ? at`/shell?ticket=${ticket}` : "/shell");
    workspace.shell.value?.close();
    workspace.shell.value = undefined;
  }

  // Only on arrival, or two windows would keep taking it from each other.
  useEffect(() => {
    if (!isLive(workspace.shell.value) && workspace.now.has_shell)
      open(workspace, []).catch(setError);
  }, [workspace]);

  return (
    <div class="scroller" tabIndex={0} role="region" aria-label="Terminal">
      <div class="page stack">
        {may("member") && (
          <section class="stack">
            <div class="page-head">
              <h2>Shell</h2>
              {!isLive(shell) && (
                <Action run={() => open(workspace, SHELL)}>
                  <SquareTerminal /> Open a shell
                </Action>
              )}
              {shell && <Action run={close}>Close</Action>}
            </div>
            {!shell && <Problem error={error} />}
            {shell ? (
              <Screen shell={shell} />
            ) : (
              <p class="quiet">It runs in the agent’s sandbox, on the same files.</p>
            )}
          </section>
        )}
        <section class="stack">
          <div class="page-head">
            <h2>Commands</h2>
          </div>
          <Commands />
        </section>
      </div>
    </div>
  );
}
