// The end of the flow: what holds now, as against what has happened.
import { CircleAlert, Coins, Hourglass, ShieldQuestionMark } from "lucide-preact";
import type { VNode } from "preact";

import type { Waiting } from "../../api/types";
import { dollars, sentence } from "../../lib/format";
import { may } from "../../lib/me";
import { Action, Form, Input } from "../../ui/controls";
import { Problem, Spinner, Words } from "../../ui/states";
import { Card } from "../card";
import { RunCheck } from "../check-card";
import type { Entry } from "../entry-types";
import { ApprovalCard, NoEnvironmentCard } from "../environment";
import { type Letter, outbox } from "../outbox";
import { useWorkspace } from "../store";
import { shows, WaitingCard } from "./cards";
import { Bubble } from "./entries";

function Extension({ waiting: { budget_usd = 0, spent_usd = 0 } }: { waiting: Waiting }): VNode {
  const workspace = useWorkspace();
  const extend = (usd?: string): Promise<unknown> =>
    workspace.act("POST", "/extend", { usd: usd && Number(usd) });
  return (
    <Card
      icon={Coins}
      title="The budget is too small for another round"
      isAsking
      actions={!may("admin") && "An owner or admin can extend it."}
    >
      <p>
        {dollars(spent_usd)} of {dollars(budget_usd)} is spent. The draft is safe, and can still be
        checked and pushed.
      </p>
      {may("admin") && (
        <Form class="inline" verb="Extend budget" submit={(values) => extend(values("usd"))}>
          <Input label="Dollars to add" name="usd" kind="amount" placeholder="As much again" />
        </Form>
      )}
    </Card>
  );
}

function Queue({ position, text }: { position: number; text: string }): VNode {
  const workspace = useWorkspace();
  return (
    <Card
      icon={Hourglass}
      title={`Number ${position} in the queue`}
      actions={
        may("member") && (
          <Action run={() => workspace.act("POST", "/cancel")}>Leave the queue</Action>
        )
      }
    >
      <p>{sentence(text.replace(/^Number \d+ in the queue: /, ""))} It goes on by itself.</p>
    </Card>
  );
}

function StartFailure({ message }: { message: string }): VNode {
  const workspace = useWorkspace();
  const retry = (git_token?: string): Promise<unknown> =>
    workspace.act("POST", "/retry", { git_token });
  return (
    <Card icon={CircleAlert} title="The workspace could not start" isAsking>
      <p class="verbatim">
        <Words text={sentence(message)} />
      </p>
      {may("member") && (
        <Form class="inline" verb="Start again" submit={(values) => retry(values("token"))}>
          {!workspace.now.draft.tree && (
            <Input label="Access token, if it needs one" name="token" kind="secret" />
          )}
        </Form>
      )}
    </Card>
  );
}

function Unsent({ letter: { id, workspace, body, failure } }: { letter: Letter }): VNode {
  const attachments = body.attachments?.map((each) => each.filename);
  return (
    <Bubble
      text={body.prompt}
      attachments={attachments}
      caption={failure ? "Not sent" : "Sending…"}
      isPending
    >
      {failure && (
        <>
          <Problem error={failure} />
          <div class="row">
            <Action class="small" run={() => outbox.send(workspace, body, id)}>
              Send again
            </Action>
            <Action class="small" run={() => outbox.discard(id)}>
              Discard
            </Action>
          </div>
        </>
      )}
    </Bubble>
  );
}

/** What stands between the draft and its proof, when nothing is at work on that. */
function NextStep({ drawn }: { drawn: Entry[] }): VNode | null {
  const { now, log } = useWorkspace();
  const { approved, proposed } = now.environment;
  const isShown = drawn.some(
    (entry) => entry.type === "environment" && entry.environment.id === proposed?.id,
  );
  if (proposed) return isShown ? null : <ApprovalCard environment={proposed} />;
  const isUnsettled = now.working || now.checking || now.queue || log.last > now.last_event;
  if (isUnsettled || ["starting", "error"].includes(now.state)) return null;
  const hasDraft = now.draft_state === "pending";
  if (!approved) return hasDraft || !now.sessions.length ? <NoEnvironmentCard /> : null;
  if (!hasDraft || (now.check_result ?? "stale") !== "stale") return null;
  return (
    <Card
      icon={ShieldQuestionMark}
      title="The draft, as it is now, has not been checked"
      actions={may("member") && <RunCheck>Run a check</RunCheck>}
    />
  );
}

export function Tail({ session, drawn }: { session?: string; drawn: Entry[] }): VNode {
  const { now, log } = useWorkspace();
  const isHere = (id?: string): boolean => !id || id === session || id === now.workspace_id;
  const isBusy = now.sessions.some((each) => each.session_id === session && each.running);
  // A request whose own entry is further up than what is drawn.
  const unshown = now.waiting.filter(
    (each) => isHere(each.session_id) && !drawn.some((entry) => shows(entry, each)),
  );
  const isLevel = log.last === now.last_event;
  return (
    <>
      {now.state === "error" && <StartFailure message={now.error_message ?? ""} />}
      {unshown.map((each) =>
        each.type === "extension" ? (
          <Extension key="extension" waiting={each} />
        ) : (
          isLevel && <WaitingCard key={each.request_id} waiting={each} />
        ),
      )}
      {!now.waiting.length &&
        !now.queue &&
        !now.checking &&
        (isBusy || now.state === "starting") && (
          <p class="note">
            <Spinner /> {now.state === "starting" ? "Starting the sandbox…" : "Working…"}
          </p>
        )}
      <NextStep drawn={drawn} />
      {log.queued
        .filter((each) => isHere(each.session) && (now.working || !isLevel))
        .map(({ id, text, user }) => (
          <Bubble key={id} text={text} caption={`${user} · Queued`} isPending />
        ))}
      {outbox.letters.value
        .filter((each) => each.workspace === now.workspace_id && !log.received.has(each.id))
        .filter((each) => isHere(each.body.conversation_id))
        .map((letter) => (
          <Unsent key={letter.id} letter={letter} />
        ))}
      {now.queue && <Queue {...now.queue} />}
    </>
  );
}
