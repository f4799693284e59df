// Messages on their way. Each is stored before it is sent, and has an id by which the server runs it
// only once. So after a reload or a lost connection it is simply sent again.
import { signal } from "@preact/signals";
import { del, set, values } from "idb-keyval";

import { ApiError, at, request } from "../api/client";
import type { Attachment, LogEvent } from "../api/types";
import { me } from "../lib/me";

const RETRY_MS = 1000;
/** After that, the person may no longer want it, and is asked. */
const FRESH_MS = 10 * 60_000;
/** No answer, or a proxy's that there is none. */
const PASSING = [0, 502, 503, 504];

export interface Prompt {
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
  failure?: string;
}

/** The turn's own stream says when the message is in the log. Until then it may wait for room. */
async function awaitAcceptance(response: Response): Promise<void> {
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
      if (type === "error") throw new ApiError(message.error_message!, 500);
    }
  }
}

async function post({ id, workspace, body }: Letter): Promise<void> {
  const connection = new AbortController();
  const options = { accept: "text/event-stream", signal: connection.signal };
  try {
    const path = at`/workspaces/${workspace}/prompt`;
    await awaitAcceptance(await request("POST", path, { ...body, message_id: id }, options));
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

  async resume(): Promise<void> {
    const own = (await values<Letter>()).filter((each) => each.person === me.value!.person_id);
    for (const letter of own.sort((a, b) => a.sentAt - b.sentAt)) this.dispatch(letter);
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
    this.latest.set(
      letter.workspace,
      before.then(() => this.deliver(letter)).catch((error: ApiError) => this.fail(letter, error)),
    );
  }

  private isWanted({ id }: Letter): boolean {
    return this.letters.value.some((each) => each.id === id);
  }

  private async deliver(letter: Letter): Promise<void> {
    while (this.isWanted(letter)) {
      if (Date.now() - letter.sentAt > FRESH_MS)
        throw new ApiError("the server could not be reached in time", 0);
      try {
        await post(letter);
        return await del(letter.id);
      } catch (error) {
        const { status, code } = error as ApiError;
        if (!PASSING.includes(status) || code === "CANCELLED") throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  private async fail(letter: Letter, error: ApiError): Promise<void> {
    if (!this.isWanted(letter)) return;
    const failed = { ...letter, failure: error.message };
    this.show(failed);
    await set(letter.id, failed);
  }
}

export const outbox = new Outbox();
