import { ArrowUp, Eye, Paperclip, Square, X } from "lucide-preact";
import type { VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { at } from "../../api/client";
import type { Harness } from "../../api/types";
import { AgentFields } from "../../board/new-workspace";
import { useResource, useTask } from "../../lib/hooks";
import { may, me } from "../../lib/me";
import { navigate } from "../../lib/router";
import { stored } from "../../lib/stored";
import { Action } from "../../ui/controls";
import { Problem } from "../../ui/states";
import { outbox } from "../outbox";
import { useWorkspace } from "../store";
import { useAttachments } from "./attachments";

const ERRANDS = [
  ["/test", "Run the checks in the working sandbox, which proves nothing"],
  ["/env", "Show the environment, or propose one"],
  ["/verify", "Check the draft in a clean sandbox"],
  ["/preview", "Start the draft’s app"],
] as const;

function ChooseAgent(): VNode | null {
  const { harness } = useWorkspace().now;
  const { data } = useResource<Harness[]>("/harnesses");
  return data ? <AgentFields harnesses={data} usual={harness} /> : null;
}

interface ComposerProps {
  /** Undefined for a session that the message is to begin. */
  session?: string;
  onSend: () => void;
}

function Editor({ session, onSend }: ComposerProps): VNode {
  const workspace = useWorkspace();
  const { workspace_id: id, workspace_name: name, sessions, working } = workspace.now;
  const typed = stored(`${me.value!.person_id} message ${id} ${session ?? "new"}`, "");
  const attachments = useAttachments(`${me.value!.person_id} ${id} ${session ?? "new"}`);
  const task = useTask();
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const listId = useId();
  const [chosen, choose] = useState(0);
  const [dismissed, dismiss] = useState<string>();
  const text = typed.value;
  const offers = ERRANDS.filter(([word]) => text && text !== dismissed && word.startsWith(text));
  const offer = offers[chosen % offers.length]?.[0];
  const isOwnTurn = sessions.some((each) => each.session_id === session && each.running);
  const isErrand = working && !sessions.some((each) => each.running);

  useLayoutEffect(() => {
    const { style } = box.current!;
    style.height = "auto";
    style.height = `${box.current!.scrollHeight}px`;
  }, [text]);

  async function send(prompt: string): Promise<void> {
    if (ERRANDS.some(([word]) => word === prompt)) {
      await outbox.send(id, { prompt });
    } else {
      const agent = new FormData(box.current!.form!);
      const conversation_id = session ?? crypto.randomUUID();
      await outbox.send(id, {
        prompt,
        conversation_id,
        attachments: attachments.all,
        harness: (agent.get("harness") as string | null) ?? undefined,
        model: (agent.get("model") as string | null)?.trim() || undefined,
      });
      await attachments.clear();
      if (!session && sessions.length)
        navigate(at`/w/${name}?session=${conversation_id}`, { replace: true });
    }
    // More may have been typed meanwhile.
    typed.value = typed.value.startsWith(text) ? typed.value.slice(text.length) : "";
    onSend();
  }

  function submit(prompt: string): void {
    if (prompt) task.run(() => send(prompt));
    box.current!.focus();
  }

  function onKeyDown(event: KeyboardEvent): void {
    const keys: Record<string, (() => void) | false> = {
      // A phone has no Shift, so there Enter is a new line.
      Enter: !matchMedia("(pointer: coarse)").matches && (() => submit(offer ?? text.trim())),
      Tab: !!offer && offer !== text && (() => (typed.value = offer)),
      ArrowDown: !!offer && (() => choose(chosen + 1)),
      ArrowUp: !!offer && (() => choose(chosen + offers.length - 1)),
      Escape: !!offer && (() => dismiss(text)),
    };
    const act = !event.shiftKey && !event.isComposing && keys[event.key];
    if (!act) return;
    event.preventDefault();
    act();
  }

  function attach(event: Event, files: FileList | null | undefined): void {
    if (!files?.length) return;
    event.preventDefault();
    const list = [...files];
    task.run(() => attachments.add(list));
  }

  return (
    <form
      class="composer"
      onSubmit={(event) => {
        event.preventDefault();
        submit(text.trim());
      }}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer?.files)}
    >
      {offer && (
        <ul class="offers" role="listbox" id={listId} aria-label="Commands">
          {offers.map(([word, meaning]) => (
            <li
              key={word}
              id={listId + word}
              role="option"
              aria-selected={word === offer}
              onClick={() => submit(word)}
            >
              <code>{word}</code> <span>{meaning}</span>
            </li>
          ))}
        </ul>
      )}
      {!session && sessions.length > 0 && <ChooseAgent />}
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        aria-autocomplete="list"
        aria-controls={offer && listId}
        aria-activedescendant={offer && listId + offer}
        placeholder={isOwnTurn ? "Queue the next message" : "Message the agent, or type /"}
        value={text}
        onInput={({ currentTarget }) => {
          typed.value = currentTarget.value;
          choose(0);
        }}
        onKeyDown={onKeyDown}
        onPaste={(event) => attach(event, event.clipboardData?.files)}
      />
      <div class="row">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            attach(event, event.currentTarget.files);
            event.currentTarget.value = "";
          }}
        />
        <button
          type="button"
          class="icon"
          aria-label="Attach files"
          title="Attach files"
          onClick={() => picker.current!.click()}
        >
          <Paperclip />
        </button>
        {attachments.all.map((each, index) => (
          <button
            key={index}
            type="button"
            class="chip"
            aria-label={`Remove ${each.filename}`}
            onClick={() => task.run(() => attachments.remove(each))}
          >
            {each.filename} <X />
          </button>
        ))}
        <span class="grow" />
        {(isOwnTurn || isErrand) && (
          <Action
            class="small"
            run={() => workspace.act("POST", "/cancel", isOwnTurn ? { session } : {})}
          >
            <Square fill="currentColor" /> Stop
          </Action>
        )}
        <button class="primary small" aria-disabled={!text.trim()}>
          <ArrowUp /> Send
        </button>
      </div>
      <Problem error={task.error} />
    </form>
  );
}

export function Composer(props: ComposerProps): VNode {
  const { state } = useWorkspace().now;
  const hasEnded = state === "ended" || state === "dead";
  if (may("member") && !hasEnded) return <Editor {...props} />;
  return (
    <p class="composer closed">
      <Eye />
      {hasEnded
        ? "This workspace has ended. Its draft can still be read, pushed and forked."
        : "As a viewer you can follow this conversation, and not take part."}
    </p>
  );
}
