import { signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";

import { type ApiError, at, call } from "../api/client";
import { Stream } from "../api/stream";
import type { LogEvent, Status } from "../api/types";
import { Log } from "./log";
import { outbox } from "./outbox";
import type { Shell } from "./shell";

const DRAW_MS = 30;
const SETTLE_MS = 80;
// The status can change with no event, as when a turn's thread ends after its last one.
const BUSY_POLL_MS = 1000;
const IDLE_POLL_MS = 5000;

/** One workspace, live. The log says what has happened, and the status what holds now. */
export class Workspace {
  readonly status = signal<Status>();
  readonly error = signal<ApiError>();
  readonly shell = signal<Shell>();
  /** Zero until the log has caught up, so that its past is drawn once. */
  readonly version = signal(0);
  /** Of the routes. It has the id once that is known, since a name can be used again. */
  path: string;

  private readonly folded = new Log();
  private stream?: Stream;
  private backlog = 0;
  private drawing?: number;
  private next?: { timer: number; at: number };
  private loading = Promise.resolve();
  private lagging?: number;
  private isClosed = false;

  constructor(name: string) {
    this.path = at`/workspaces/${name}`;
    void this.refresh();
  }

  /** A component that reads this is drawn again when the log grows. */
  get log(): Log {
    void this.version.value;
    return this.folded;
  }

  /** For the views, which are drawn only once there is one. */
  get now(): Status {
    return this.status.value!;
  }

  /** Calls one of its routes, and returns once the status shows the outcome. */
  async act<T>(method: string, route: string, body?: object): Promise<T> {
    try {
      return await call<T>(method, this.path + route, body);
    } finally {
      await this.refresh();
    }
  }

  /** One at a time, so that an older answer never replaces a newer. */
  refresh(): Promise<void> {
    return (this.loading = this.loading.then(() => this.load()));
  }

  close(): void {
    this.isClosed = true;
    this.stream?.close();
    this.shell.value?.close();
    clearTimeout(this.next?.timer);
  }

  private refreshWithin(ms: number): void {
    const due = performance.now() + ms;
    if (this.next && this.next.at <= due) return;
    clearTimeout(this.next?.timer);
    const timer = window.setTimeout(() => {
      this.next = undefined;
      if (document.hidden) this.refreshWithin(BUSY_POLL_MS);
      else void this.refresh();
    }, ms);
    this.next = { timer, at: due };
  }

  private async load(): Promise<void> {
    if (this.isClosed) return;
    try {
      this.adopt(await call<Status>("GET", this.path));
    } catch (cause) {
      const error = (this.error.value = cause as ApiError);
      if (error.status === 404 || error.status === 401) this.close();
    }
    const status = this.status.value;
    const isBusy = !status || status.working || status.queue || this.error.value;
    if (!this.isClosed) this.refreshWithin(isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
  }

  private adopt(status: Status): void {
    if (this.isClosed) return;
    this.error.value = undefined;
    if (JSON.stringify(status) !== JSON.stringify(this.status.value)) this.status.value = status;
    if (this.stream) return this.watchForStall(status);
    this.path = at`/workspaces/${status.workspace_id}`;
    this.backlog = status.last_event;
    this.stream = new Stream(
      () => `${this.path}/events?follow=true&after=${this.folded.last}`,
      (event) => this.take(event),
      () => {
        this.shell.value?.line.doubt();
        this.refreshWithin(SETTLE_MS);
      },
    );
    this.draw();
  }

  /** A connection can die without a word. It shows as a log that stays behind the status. */
  private watchForStall(status: Status): void {
    const { last } = this.folded;
    if (last < status.last_event && last === this.lagging) {
      this.stream!.reconnect();
      this.shell.value?.line.doubt();
    }
    this.lagging = last < status.last_event ? last : undefined;
  }

  private take(event: LogEvent): void {
    this.folded.take(event);
    this.draw();
    if (!event.type.startsWith("item.") && this.folded.last > this.now.last_event)
      this.refreshWithin(SETTLE_MS);
  }

  private draw(): void {
    if (this.drawing || this.folded.last < this.backlog) return;
    this.drawing = window.setTimeout(() => {
      this.drawing = undefined;
      this.version.value++;
      outbox.settle(this.folded.received);
    }, DRAW_MS);
  }
}

export const WorkspaceContext = createContext<Workspace>(undefined!);

export function useWorkspace(): Workspace {
  return useContext(WorkspaceContext);
}
