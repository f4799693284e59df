import {
  Bot,
  Brain,
  FileDiff,
  FilePen,
  FileText,
  FlaskConical,
  Globe,
  type LucideIcon,
  Paperclip,
  SquareTerminal,
  Wrench,
} from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { memo } from "preact/compat";

import { count, duration, moment, reveal } from "../../lib/format";
import { may } from "../../lib/me";
import { Code, Output } from "../../ui/code";
import { Action } from "../../ui/controls";
import { Fold } from "../../ui/fold";
import { Markdown } from "../../ui/markdown";
import { Problem, Spinner, Words } from "../../ui/states";
import { Card } from "../card";
import { CheckCard, Steps } from "../check-card";
import type * as E from "../entry-types";
import { ApprovalCard, EnvironmentFacts } from "../environment";
import { outbox } from "../outbox";
import { useWorkspace } from "../store";
import { Arguments } from "./arguments";
import { AskedCard, DoubtCard, PreviewCard, RefusalCard } from "./cards";

interface BubbleProps {
  text: string;
  caption: ComponentChildren;
  attachments?: string[];
  isPending?: boolean;
  children?: ComponentChildren;
}

export function Bubble({ text, caption, attachments, isPending, children }: BubbleProps): VNode {
  return (
    <div class={isPending ? "bubble pending" : "bubble"}>
      <p class="caption">{caption}</p>
      <p class="verbatim">{text}</p>
      {attachments?.map((name, index) => (
        <span key={index} class="chip">
          <Paperclip /> {name}
        </span>
      ))}
      {children}
    </div>
  );
}

function Message({ entry }: { entry: E.Message }): VNode {
  if (entry.repairRound)
    return (
      <Fold
        class="step"
        summary={
          <>
            <Wrench /> What the agent was told for repair {entry.repairRound}
          </>
        }
      >
        {() => <Code text={entry.text} />}
      </Fold>
    );
  const caption = (
    <>
      <strong>{entry.user}</strong> <time dateTime={entry.at}>{moment(entry.at)}</time>
    </>
  );
  return <Bubble text={entry.text} caption={caption} attachments={entry.attachments} />;
}

function Dropped({ entry: { message, why } }: { entry: E.Dropped }): VNode {
  const { workspace_id } = useWorkspace().now;
  const { text: prompt, session, user } = message;
  const conversation_id = session === workspace_id ? undefined : session;
  return (
    <Bubble text={prompt} caption={`${user} · Never sent`} isPending>
      <small>{why}</small>
      {may("member") && (
        <Action class="small" run={() => outbox.send(workspace_id, { prompt, conversation_id })}>
          Send its text again
        </Action>
      )}
    </Bubble>
  );
}

function Reasoning({ entry }: { entry: E.Reply }): VNode | null {
  if (!entry.text && !entry.isOpen) return null;
  return (
    <Fold class="step" summary={<>{entry.isOpen ? <Spinner /> : <Brain />} Reasoning</>}>
      {() => <Markdown text={entry.text} />}
    </Fold>
  );
}

const TOOLS = new Map<string, LucideIcon>([
  ["bash", SquareTerminal],
  ["file_change", FilePen],
  ["file_read", FileText],
  ["web", Globe],
  ["agent", Bot],
]);

function parseArguments(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text; // They are still coming.
  }
}

function Tool({ entry }: { entry: E.Tool }): VNode {
  const Icon = TOOLS.get(entry.kind) ?? Wrench;
  const summary = (
    <>
      {entry.state === "running" ? <Spinner /> : <Icon />}
      <span>{entry.name}</span>
      <code class="line">{reveal(entry.summary.replace(/^\/workspace\//, ""))}</code>
      {entry.state === "failed" && <span class="bad">Failed</span>}
      {(entry.durationMs ?? 0) >= 1000 && <span class="aside">{duration(entry.durationMs!)}</span>}
    </>
  );
  return (
    <Fold class="step" summary={summary}>
      {() => (
        <>
          <Arguments value={parseArguments(entry.input)} />
          {entry.output !== undefined && <Output text={entry.output} />}
        </>
      )}
    </Fold>
  );
}

function Proposal({ entry }: { entry: E.Proposal }): VNode | null {
  const { now, log } = useWorkspace();
  const { id } = entry.environment;
  const later = log.entries.findLast((each) => each.type === "environment")!;
  if (now.environment.proposed?.id === id)
    return later === entry ? <ApprovalCard environment={entry.environment} /> : null;
  const isInForce = now.environment.approved?.id === id;
  return (
    <Fold
      class="step"
      isOpen={isInForce && entry.wasAskedFor}
      summary={isInForce ? "The environment that is in force" : "An environment was proposed"}
    >
      {() => <EnvironmentFacts environment={entry.environment} />}
    </Fold>
  );
}

function Rehearsal({ entry }: { entry: E.Rehearsal }): VNode {
  return (
    <Card icon={FlaskConical} title={`The tests ${entry.passed ? "ran through" : "failed"}`}>
      <p class="quiet">
        This was in the working sandbox, which proves nothing. <code>/verify</code> does.
      </p>
      <Steps steps={entry.steps} opensFailure />
    </Card>
  );
}

function Kept({ entry }: { entry: E.Kept }): VNode | null {
  const { workspace_name: name } = useWorkspace().now;
  if (!entry.count && !entry.leftOut.length) return null;
  return (
    <p class="note">
      <FileDiff />
      <span>
        {entry.count === "several" ? "Changes" : count(entry.count, "change")} kept
        {entry.leftOut.length > 0 && `, and ${entry.leftOut.length} left out`}.{" "}
        <a href={`/w/${name}/changes`}>Review</a>
      </span>
    </p>
  );
}

function Note({ entry }: { entry: E.Note }): VNode {
  if (entry.isFailure) return <Problem error={entry.text} />;
  return (
    <p class="note">
      <span>
        <Words text={entry.text} />
      </span>
    </p>
  );
}

type Views = {
  [Type in E.Entry["type"]]: (props: { entry: E.Entry & { type: Type } }) => VNode | null;
};

const VIEWS: Views = {
  message: Message,
  reply: ({ entry }) => (entry.text ? <Markdown text={entry.text} /> : null),
  reasoning: Reasoning,
  tool: Tool,
  command: () => null,
  asked: AskedCard,
  environment: Proposal,
  check: ({ entry }) => <CheckCard run={entry} />,
  test: Rehearsal,
  doubt: DoubtCard,
  refusal: RefusalCard,
  preview: PreviewCard,
  kept: Kept,
  unsent: Dropped,
  note: Note,
};

export const EntryView = memo(function EntryView({ entry }: { entry: E.Entry }): VNode {
  const View = VIEWS[entry.type] as (props: { entry: E.Entry }) => VNode | null;
  return <View entry={entry} />;
});
