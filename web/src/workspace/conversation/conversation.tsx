import { ArrowDown, GitFork, MessageSquare, Plus } from "lucide-preact";
import type { RefObject, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { at } from "../../api/client";
import { agentName } from "../../lib/format";
import { may } from "../../lib/me";
import { query } from "../../lib/router";
import { Empty } from "../../ui/states";
import type { Entry } from "../entry-types";
import { outbox } from "../outbox";
import { useWorkspace, type Workspace } from "../store";
import { Composer } from "./composer";
import { EntryView } from "./entries";
import { Tail } from "./tail";

/** Entries that are drawn at first, and that each request for earlier ones adds. */
const PAGE = 80;
const NEAR_PX = 60;

interface SessionChoice {
  id: string;
  harness: string;
  title: string;
}

/** Oldest first, with those whose first message is still on its way. */
function sessionsOf({ now, log }: Workspace): SessionChoice[] {
  const order = [...log.harnesses.keys()];
  const rank = (id: string): number => (order.includes(id) ? order.indexOf(id) : order.length);
  const known: SessionChoice[] = now.sessions
    .map(({ session_id: id, harness, title }) => ({
      id,
      harness,
      title: log.titles.get(id) ?? title ?? "",
    }))
    .sort((a, b) => rank(a.id) - rank(b.id));
  for (const [id, harness] of log.harnesses)
    if (!known.some((each) => each.id === id))
      known.push({ id, harness, title: log.titles.get(id) ?? "" });
  for (const { workspace, body } of outbox.letters.value) {
    const { conversation_id: id, harness = now.harness, prompt: title } = body;
    if (workspace === now.workspace_id && id && !known.some((each) => each.id === id))
      known.push({ id, harness, title });
  }
  return known;
}

function Sessions({ all, current }: { all: SessionChoice[]; current?: string }): VNode {
  const { workspace_name: name, sessions, waiting } = useWorkspace().now;
  const stateOf = (id: string): [string, string] | undefined =>
    waiting.some((each) => each.session_id === id)
      ? ["waiting", "waits"]
      : sessions.some((each) => each.session_id === id && each.running)
        ? ["busy", "works"]
        : undefined;
  const element = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    element.current!.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [current]);
  return (
    <nav class="sessions" aria-label="Sessions" ref={element}>
      {all.map(({ id, harness, title }) => (
        <a key={id} href={at`/w/${name}?session=${id}`} aria-current={id === current && "true"}>
          {stateOf(id) && (
            <span class={`state ${stateOf(id)![0]}`} role="img" aria-label={stateOf(id)![1]} />
          )}
          <strong>{agentName(harness)}</strong>
          <span>{title}</span>
        </a>
      ))}
      {may("member") && (
        <a href={at`/w/${name}?session=new`} aria-current={!current && "true"}>
          <Plus /> New session
        </a>
      )}
    </nav>
  );
}

/** Keeps the end in view as the flow grows, until the person scrolls away from it. */
function useFollowing(scroller: RefObject<HTMLElement | null>): [boolean, () => void] {
  const isFollowing = useRef(true);
  const [isAway, setAway] = useState(false);
  useLayoutEffect(() => {
    const element = scroller.current!;
    let top = element.scrollTop;
    const observer = new ResizeObserver(() => {
      if (isFollowing.current) element.scrollTop = element.scrollHeight;
    });
    observer.observe(element);
    observer.observe(element.firstElementChild!);
    element.onscroll = () => {
      const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_PX;
      // Growth alone also leaves the end behind, for a frame.
      if (isAtEnd || element.scrollTop < top) isFollowing.current = isAtEnd;
      top = element.scrollTop;
      setAway(!isFollowing.current);
    };
    return () => observer.disconnect();
  }, [scroller]);
  function follow(): void {
    isFollowing.current = true;
    scroller.current!.scrollTop = scroller.current!.scrollHeight;
  }
  return [isAway, follow];
}

/** Tells a screen reader of each reply once it is whole, which a live flow would do word by word. */
function Announcer({ entries }: { entries: Entry[] }): VNode {
  const since = useRef(entries.at(-1)?.key ?? 0).current;
  const words = (entry: Entry): string | undefined | false =>
    entry.type === "asked"
      ? !entry.outcome &&
        `The agent asks: ${entry.request.questions?.[0]?.question ?? entry.request.summary}`
      : entry.type === "doubt" || (entry.type === "reply" && !entry.isOpen)
        ? entry.text
        : undefined;
  const latest = entries.findLast((entry) => entry.key > since && words(entry));
  return (
    <div class="unseen" role="status">
      {latest && words(latest)}
    </div>
  );
}

function Flow({ session, isFirst }: { session?: string; isFirst: boolean }): VNode {
  const { log, now } = useWorkspace();
  const scroller = useRef<HTMLDivElement>(null);
  const [isAway, follow] = useFollowing(scroller);
  // What belongs to no session is told in each, from when that began.
  const since = log.entries.find((entry) => entry.session === session)?.key ?? log.last;
  const begins = useRef(isFirst ? 0 : since).current;
  const entries = log.entries.filter(
    (entry) =>
      entry.type !== "command" &&
      (entry.session === session || (entry.session === now.workspace_id && entry.key > begins)),
  );

  // The drawn entries slide along while the end is followed, and stay put for a reader further up.
  const first = useRef(0);
  const [, redraw] = useState(0);
  const fromEnd = useRef<number | undefined>(undefined);
  if (!isAway && fromEnd.current === undefined && entries.length - first.current > 2 * PAGE)
    first.current = entries.length - PAGE;
  useLayoutEffect(() => {
    const element = scroller.current!;
    if (fromEnd.current !== undefined) element.scrollTop = element.scrollHeight - fromEnd.current;
    fromEnd.current = undefined;
  });
  function showEarlier(): void {
    fromEnd.current = scroller.current!.scrollHeight - scroller.current!.scrollTop;
    first.current = Math.max(first.current - PAGE, 0);
    redraw(first.current + entries.length);
  }

  const isInherited =
    !!log.parent &&
    !log.titles.has(session!) &&
    now.sessions.some((each) => each.session_id === session && each.turns);
  const isBlank =
    now.state !== "error" &&
    !isInherited &&
    !entries.some((entry) => entry.type === "message") &&
    !outbox.letters.value.some((each) => each.workspace === now.workspace_id);
  return (
    <>
      <div class="scroller" ref={scroller} tabIndex={0} role="region" aria-label="Conversation">
        <div class="flow">
          {isBlank && (
            <Empty icon={MessageSquare} title={isFirst ? "No message yet" : "A new session"}>
              {!may("member")
                ? "The conversation appears here as it happens."
                : isFirst
                  ? "Tell the agent what to do. Its changes become a draft for you to review."
                  : "It starts with no history, and works on the same files as the others."}
            </Empty>
          )}
          {isInherited && (
            <Empty
              icon={GitFork}
              title="This session goes on from before the fork"
              actions={<a href={`/w/${log.parent}`}>Read what was said there</a>}
            >
              The agent remembers all of it.
            </Empty>
          )}
          {first.current > 0 && (
            <button class="earlier" onClick={showEarlier}>
              Show earlier
            </button>
          )}
          {entries.slice(first.current).map((entry) => (
            <EntryView key={entry.key} entry={entry} />
          ))}
          <Tail session={session} drawn={entries.slice(first.current)} />
        </div>
      </div>
      <Announcer entries={entries} />
      <div class="dock">
        {isAway && (
          <button class="latest small" onClick={follow}>
            <ArrowDown /> Latest
          </button>
        )}
        <Composer session={session} onSend={follow} />
      </div>
    </>
  );
}

export function Conversation(): VNode {
  const workspace = useWorkspace();
  const all = sessionsOf(workspace);
  // The latest at first, and from then on the same, whichever is spoken to meanwhile.
  const usual = useRef<string | undefined>(undefined);
  usual.current ??= workspace.now.sessions[0]?.session_id ?? all[0]?.id;
  const wanted = query("session") ?? usual.current;
  const session = all.find((each) => each.id === wanted)?.id;
  const isFirst = all.length === 0 || all[0]!.id === session;
  return (
    <div class="conversation">
      {all.length > 0 && <Sessions all={all} current={session} />}
      <Flow key={isFirst || session} session={session} isFirst={isFirst} />
    </div>
  );
}
