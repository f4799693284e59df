// Messages on their way. Each is stored before it is sent, and has an id by which the server runs it
// only once. So after a reload or a lost connection it is simply sent again.
import { signal } from "@preact/signals";
import { del, set, values } from "idb-keyval";

import { ApiError, at, request } from "../api/client";
import type { Attachment, LogEvent } from "../api/types";
import { me } from "../lib/me";

const RETRY_MS = 1000;
/** After so long out of reach of the server, the person may no longer want it, and is asked. */
const FRESH_MS = 10 * 60_000;
/** No answer, or a proxy's that there is none. */
const PASSING = [0, 502, 503, 504];

interface Prompt {
  prompt: string;
  conversation_id?: string;
  harness?: string;
  model?: string;
  attachments?: Attachment[];
}

export interface Letter {
  id: string;
  person: string;
  workspace: string;
  body: Prompt;
  sentAt: number;
  /** The server has it, and it waits for room there. */
  isHeld?: boolean;
  failure?: string;
}

/** The turn's own stream says when the message is in the log. Until then it may wait for room. */
async function awaitAcceptance(response: Response, onHold: () => void): Promise<void> {
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = ""; ;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) throw new ApiError("the connection was lost", 0);
    const lines = (text + value).split("\n");
    text = lines.pop()!;
    for (const data of lines.flatMap((line) => /^data: (.*)/s.exec(line)?.[1] ?? [])) {
      if (data === "[DONE]") return;
      const { type, message } = JSON.parse(data) as LogEvent;
      if (message.sequence || message.metadata?.kind === "notice") return;
      if (message.metadata?.kind === "room.queued") onHold();
      if (type === "error") throw new ApiError(message.error_message!, 500);
    }
  }
}

async function post({ id, workspace, body }: Letter, onHold: () => void): Promise<void> {
  const connection = new AbortController();
  const options = { accept: "text/event-stream", signal: connection.signal };
  try {
    const path = at`/workspaces/${workspace}/prompt`;
    await awaitAcceptance(
      await request("POST", path, { ...body, message_id: id }, options),
      onHold,
    );
  } catch (error) {
    if ((error as ApiError).field !== "message_id") throw error;
  } finally {
    connection.abort();
  }
}

class Outbox {
  /** Until the log shows them. */
  readonly letters = signal<Letter[]>([]);
  /** By workspace: the delivery that the next must wait for, to keep their order. */
  private readonly latest = new Map<string, Promise<void>>();

  private readonly unposted = new Set<Letter>();

  async resume(): Promise<void> {
    const own = (await values<Letter>()).filter((each) => each.person === me.value!.person_id);
    for (const letter of own.sort((a, b) => a.sentAt - b.sentAt)) {
      const isOld = !letter.isHeld && Date.now() - letter.sentAt > FRESH_MS;
      this.dispatch(isOld ? { failure: "the page was closed first", ...letter } : letter);
    }
  }

  /** Returns once it is stored. */
  async send(workspace: string, body: Prompt, id: string = crypto.randomUUID()): Promise<void> {
    const letter = { id, person: me.value!.person_id, workspace, body, sentAt: Date.now() };
    await set(id, letter);
    this.dispatch(letter);
  }

  async discard(id: string): Promise<void> {
    this.letters.value = this.letters.value.filter((each) => each.id !== id);
    await del(id);
  }

  settle(received: Set<string>): void {
    for (const { id } of this.letters.value) if (received.has(id)) void this.discard(id);
  }

  private show(letter: Letter): void {
    const others = this.letters.value.filter((each) => each.id !== letter.id);
    this.letters.value = [...others, letter].sort((a, b) => a.sentAt - b.sentAt);
  }

  private dispatch(letter: Letter): void {
    this.show(letter);
    if (letter.failure) return;
    const before = this.latest.get(letter.workspace) ?? Promise.resolve();
    this.unposted.add(letter);
    const passed = new Promise<void>((letNextGo) => {
      void before
        .then(() => (this.unposted.delete(letter) ? this.deliver(letter, letNextGo) : undefined))
        .catch((error: ApiError) => this.failFrom(letter, error))
        .finally(letNextGo);
    });
    this.latest.set(letter.workspace, passed);
  }

  private isWanted({ id }: Letter): boolean {
    return this.letters.value.some((each) => each.id === id);
  }

  private async deliver(letter: Letter, letNextGo: () => void): Promise<void> {
    function onHold(): void {
      void set(letter.id, { ...letter, isHeld: true });
      letNextGo();
    }
    for (let waited = 0; this.isWanted(letter); waited += RETRY_MS) {
      try {
        await post(letter, onHold);
        return await del(letter.id);
      } catch (error) {
        const { status, code } = error as ApiError;
        if (!PASSING.includes(status) || code === "CANCELLED" || waited > FRESH_MS) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /** Those behind it may make no sense without it. */
  private async failFrom(first: Letter, error: ApiError): Promise<void> {
    const behind = [...this.unposted].filter((each) => each.workspace === first.workspace);
    behind.forEach((each) => this.unposted.delete(each));
    for (const letter of [first, ...behind].filter((each) => this.isWanted(each))) {
      const failure = letter === first ? error.message : "the message before it was not sent";
      this.show({ ...letter, failure });
      await set(letter.id, { ...letter, failure });
    }
  }
}

export const outbox = new Outbox();
