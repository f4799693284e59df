// Comments on lines. They stay in this browser until they are sent to the agent, as one message.
import type { Signal } from "@preact/signals";
import { MessageSquare } from "lucide-preact";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { count, reveal } from "../../lib/format";
import { me } from "../../lib/me";
import { navigate } from "../../lib/router";
import { stored } from "../../lib/stored";
import { Field } from "../../ui/controls";
import { Ask } from "../../ui/dialog";
import { outbox } from "../outbox";
import { useWorkspace } from "../store";
import type { Line } from "./patch";

const QUOTED_MOST = 300;

export interface Comment {
  path: string;
  line: number;
  isRemoved: boolean;
  /** What the line said. If the draft changes there, the comment no longer shows beside it. */
  code: string;
  text: string;
}

export function useComments(): Signal<Comment[]> {
  const { workspace_id } = useWorkspace().status.peek()!;
  return stored<Comment[]>(`${me.value!.person_id} comments ${workspace_id}`, []);
}

export function commentFor(path: string, line: Line): Comment {
  const code = line.text.slice(0, QUOTED_MOST);
  return { path, line: line.new ?? line.old!, isRemoved: !line.new, code, text: "" };
}

export function isSamePlace(a: Comment, b: Comment): boolean {
  return a.line === b.line && a.path === b.path && a.isRemoved === b.isRemoved && a.code === b.code;
}

function placeOf({ path, line, isRemoved }: Comment): string {
  return `${path}, ${isRemoved ? "removed " : ""}line ${line}`;
}

export function CommentBox({ comment }: { comment: Comment }): VNode {
  const comments = useComments();
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    // Only one that has just been opened, and not one that scrolls into view.
    if (document.activeElement?.matches(".number") && !box.current!.value) box.current!.focus();
  }, []);
  function remove(): void {
    box.current!.closest(".comment")!.previousElementSibling?.querySelector("button")?.focus();
    comments.value = comments.value.filter((each) => !isSamePlace(each, comment));
  }
  return (
    <div class="comment">
      <textarea
        ref={box}
        rows={2}
        aria-label={`Comment on ${placeOf(comment)}`}
        placeholder="What should the agent change here?"
        value={comment.text}
        onInput={({ currentTarget: { value: text } }) => {
          comments.value = comments.value.map((each) =>
            isSamePlace(each, comment) ? { ...each, text } : each,
          );
        }}
        onKeyDown={({ key }) => key === "Escape" && !comment.text && remove()}
      />
      <button class="small" onClick={remove}>
        Remove
      </button>
    </div>
  );
}

export function ReviewBar(): VNode | null {
  const { workspace_id, workspace_name, sessions } = useWorkspace().now;
  const comments = useComments();
  const written = comments.value.filter((each) => each.text.trim());
  if (!written.length) return null;

  async function send(general = "Please address these comments on the draft."): Promise<void> {
    const parts = written.map((each) => `${placeOf(each)}:\n> ${each.code}\n${each.text.trim()}`);
    await outbox.send(workspace_id, {
      prompt: [general, ...parts].join("\n\n"),
      conversation_id: sessions[0]?.session_id ?? crypto.randomUUID(),
    });
    comments.value = [];
    navigate(`/w/${workspace_name}`);
  }

  return (
    <div class="review row">
      <MessageSquare />
      <span class="grow">{count(written.length, "comment")}, not yet sent</span>
      <Ask
        button="Discard…"
        title={`Discard ${count(written.length, "comment")}?`}
        verb="Discard"
        isDangerous
        submit={() => Promise.resolve((comments.value = []))}
      />
      <Ask
        button="Send to the agent…"
        class="primary"
        title="Send the comments"
        verb="Send"
        submit={(values) => send(values("general"))}
      >
        <ul class="comments">
          {written.map((each, index) => (
            <li key={index}>
              <code>{reveal(placeOf(each))}</code>
              <p class="verbatim">{each.text}</p>
            </li>
          ))}
        </ul>
        <Field label="Anything else">
          {(field) => <textarea {...field} name="general" rows={2} />}
        </Field>
      </Ask>
    </div>
  );
}
