// What a person can act on, in its place in the conversation.
import { AppWindow, ExternalLink, Hand, MessageCircleQuestionMark, Unplug } from "lucide-preact";
import type { VNode } from "preact";

import { begin, call } from "../../api/client";
import type { Waiting } from "../../api/types";
import { reveal } from "../../lib/format";
import { useNow, useResource } from "../../lib/hooks";
import { may, me } from "../../lib/me";
import { Action, Form, Input } from "../../ui/controls";
import { Ask } from "../../ui/dialog";
import { Spinner, Words } from "../../ui/states";
import { Card } from "../card";
import type * as E from "../entry-types";
import { useWorkspace } from "../store";
import { Arguments } from "./arguments";

const FOR_MEMBERS = "A member can answer.";

/** An answer can start a repair, which the call would otherwise wait for. */
function useAnswer({ request_id, session_id }: Waiting): (text: string) => Promise<void> {
  const workspace = useWorkspace();
  return async (text) => {
    await begin(`${workspace.path}/answer`, { text, request: request_id, session: session_id });
    await workspace.refresh();
  };
}

function PermissionCard({ waiting }: { waiting: Waiting }): VNode {
  const answer = useAnswer(waiting);
  const actions = (
    <>
      <Action class="primary" run={() => answer("yes")}>
        Allow
      </Action>
      <Action run={() => answer("no")}>Deny</Action>
      <Ask
        button="Deny, and say why…"
        title="Deny it"
        verb="Deny"
        submit={(values) => answer(`no, ${values("reason")}`)}
      >
        <Input label="What the agent should know" name="reason" required />
      </Ask>
    </>
  );
  return (
    <Card
      icon={Hand}
      title={`The agent asks to use ${waiting.tool_name}`}
      isAsking
      actions={may("member") ? actions : FOR_MEMBERS}
    >
      <Arguments value={waiting.tool_input ?? waiting.summary} />
    </Card>
  );
}

function QuestionCard({ waiting }: { waiting: Waiting }): VNode {
  const answer = useAnswer(waiting);
  const { questions = [], answers = [], asked_by } = waiting;
  const { question = "", options = [] } = questions[answers.length] ?? {};
  const place = questions.length > 1 ? ` (${answers.length + 1} of ${questions.length})` : "";
  const title = asked_by ? "The check failed, and this needs your decision" : "The agent asks";
  return (
    <Card
      key={answers.length}
      icon={MessageCircleQuestionMark}
      title={title + place}
      isAsking
      actions={!may("member") && FOR_MEMBERS}
    >
      <p class="verbatim">{question}</p>
      {may("member") && (
        <>
          <div class="options">
            {options.map(({ label, description }) => (
              <Action key={label} run={() => answer(label)}>
                <span>{label}</span>
                {description && <small>{description}</small>}
              </Action>
            ))}
          </div>
          <Form class="inline" verb="Answer" submit={(values) => answer(values("own") ?? "")}>
            <Input label="Or in your own words" name="own" required />
          </Form>
        </>
      )}
    </Card>
  );
}

export function WaitingCard({ waiting }: { waiting: Waiting }): VNode {
  const View = waiting.type === "permission" ? PermissionCard : QuestionCard;
  return <View waiting={waiting} />;
}

/** Whether that entry is where the request is shown. */
export function shows(entry: E.Entry, { request_id, session_id }: Waiting): boolean {
  if (entry.type === "doubt") return entry.checkId === request_id;
  return (
    entry.type === "asked" &&
    !entry.outcome &&
    entry.session === session_id &&
    entry.request.request_id === request_id
  );
}

const OUTCOMES = { allow: "Allowed", deny: "Denied", withdrawn: "Not answered" };

export function AskedCard({ entry }: { entry: E.Asked }): VNode | null {
  const waiting = useWorkspace().now.waiting.find((each) => shows(entry, each));
  if (!entry.outcome) return waiting ? <WaitingCard waiting={waiting} /> : null;
  const { questions, tool_name, summary = "" } = entry.request;
  return (
    <p class="note">
      {questions ? <MessageCircleQuestionMark /> : <Hand />}
      <span>
        {questions ? (
          questions.map(({ question }, index) => (
            <span key={index}>
              {question} <strong>{entry.answers?.[index] ?? "Not answered."}</strong>{" "}
            </span>
          ))
        ) : (
          <>
            {OUTCOMES[entry.outcome]}: {tool_name} <code>{reveal(summary)}</code>
          </>
        )}
      </span>
    </p>
  );
}

export function DoubtCard({ entry }: { entry: E.Doubt }): VNode {
  const waiting = useWorkspace().now.waiting.find((each) => shows(entry, each));
  if (waiting) return <WaitingCard waiting={waiting} />;
  return (
    <p class="note">
      <MessageCircleQuestionMark /> <span>{entry.text}</span>
    </p>
  );
}

function covers(rule: string, host: string): boolean {
  return rule.startsWith("*.") ? host.endsWith(rule.slice(1)) : rule === host;
}

export function RefusalCard({ entry: { host } }: { entry: E.Refusal }): VNode {
  const workspace = useWorkspace();
  const teams = useResource<{ hosts: { host: string }[] }>("/hosts").data;
  const title = (
    <>
      The sandbox was refused <code>{host}</code>
    </>
  );
  const { allow: own, no_network } = workspace.now.network;
  const rules = [...own, ...(no_network ? [] : (teams?.hosts.map((each) => each.host) ?? []))];
  if (rules.some((rule) => covers(rule, host)))
    return (
      <p class="note">
        <Unplug /> <span>{title}.</span>
      </p>
    );
  const allow = (
    <Action run={() => workspace.act("POST", "/allow", { host })} label={`Allow ${host}`}>
      Allow
    </Action>
  );
  return (
    <Card icon={Unplug} title={title} actions={may("admin") ? allow : "An admin can allow it."}>
      <p>A host that is allowed can also be sent this project’s files.</p>
    </Card>
  );
}

/** The tab is opened within the click, or a browser may take it for a pop-up. */
async function openPreview(path: string): Promise<void> {
  const tab = window.open();
  if (!tab) throw new Error("the browser has blocked the new tab. Allow pop-ups for this page");
  tab.opener = null;
  try {
    const made = await call<{ link?: string; link_error?: string }>("POST", `${path}/preview/link`);
    if (!made.link) throw new Error(made.link_error);
    tab.location = made.link;
  } catch (error) {
    tab.close();
    throw error;
  }
}

export function PreviewCard({ entry }: { entry: E.PreviewRun }): VNode {
  const workspace = useWorkspace();
  const { user, state, command, expiresAt } = entry;
  const now = useNow(30_000);
  const left = expiresAt ? Date.parse(expiresAt) - now : 0;
  if (state === "ended" || left < 0)
    return (
      <p class="note">
        <AppWindow />
        <span class="verbatim">
          <Words text={state === "ended" ? entry.text : "The preview has ended."} />
        </span>
      </p>
    );
  const actions = (
    <>
      <Action class="primary" run={() => openPreview(workspace.path)}>
        <ExternalLink /> Open preview
      </Action>
      <Action run={() => workspace.act("DELETE", "/preview")}>End it</Action>
    </>
  );
  const others = `Only ${user} can open it.${may("member") ? " Send /preview for your own." : ""}`;
  return (
    <Card
      icon={AppWindow}
      title={state === "ready" ? "The preview is ready" : "A preview is starting"}
      actions={state !== "ready" ? <Spinner /> : user === me.value!.user ? actions : others}
    >
      <p>
        <code>{command}</code> runs on the draft as it was then, in a sandbox of its own
        {left > 0 && `, for ${Math.ceil(left / 60_000)} min more`}.
      </p>
    </Card>
  );
}
