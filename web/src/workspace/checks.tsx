import { ShieldQuestionMark } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../api/client";
import { may } from "../lib/me";
import { CopyButton } from "../ui/controls";
import { Empty } from "../ui/states";
import { CheckCard, RunCheck } from "./check-card";
import { ApprovalCard, EditEnvironment, EnvironmentFacts, NoEnvironmentCard } from "./environment";
import { useWorkspace } from "./store";

const PAGE = 20;

function Results(): VNode {
  const workspace = useWorkspace();
  const [shown, setShown] = useState(PAGE);
  const { environment, check, checking, sessions } = workspace.now;
  const runs = workspace.log.entries.filter((entry) => entry.type === "check").reverse();
  const receipt = async (): Promise<string> =>
    (await call<{ markdown: string }>("GET", `${workspace.path}/receipt`)).markdown;
  return (
    <section class="stack">
      <div class="page-head">
        <h2>Results</h2>
        {check && <CopyButton text={receipt} label="Copy the receipt" />}
        {environment.approved && may("member") && !checking && (
          <>
            {check?.result === "failed" && sessions.length > 0 && (
              <RunCheck options={{ repair: true }}>Check and repair</RunCheck>
            )}
            {!!environment.approved.setup?.length && (
              <RunCheck options={{ cold: true }}>Check with a fresh setup</RunCheck>
            )}
            <RunCheck class="primary">Run a check</RunCheck>
          </>
        )}
      </div>
      {runs.slice(0, shown).map((run) => (
        <CheckCard key={run.key} run={run} />
      ))}
      {runs.length > shown && <button onClick={() => setShown(shown + PAGE)}>Show earlier</button>}
      {!runs.length && (
        <Empty icon={ShieldQuestionMark} title="Nothing has been checked here">
          {environment.approved
            ? "A check runs after each turn that changes the draft."
            : "Checks begin once an environment is approved."}
        </Empty>
      )}
    </section>
  );
}

function Environments(): VNode {
  const { approved, proposed } = useWorkspace().now.environment;
  return (
    <section class="stack">
      <div class="page-head">
        <h2>Environment</h2>
        {approved && may("member") && (
          <EditEnvironment key={approved.id} from={approved} button="Change…" />
        )}
      </div>
      {proposed && <ApprovalCard environment={proposed} />}
      {approved && (
        <div class="card">
          <EnvironmentFacts environment={approved} />
          <p class="facts">In force. Approved by {approved.approved_by_user}.</p>
        </div>
      )}
      {!approved && !proposed && <NoEnvironmentCard />}
    </section>
  );
}

export function Checks(): VNode {
  return (
    <div class="scroller" tabIndex={0} role="region" aria-label="Checks">
      <div class="page columns">
        <Results />
        <Environments />
      </div>
    </div>
  );
}
