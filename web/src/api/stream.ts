import { signal } from "@preact/signals";

import { refreshMe } from "../lib/me";
import type { LogEvent } from "./types";

export const FIRST_WAIT_MS = 250;
export const LONGEST_WAIT_MS = 5000;

export const isCutOff = signal(false);

/**
 * A stream of events that connects again by itself, at an address that can say how far it got.
 * A hidden tab lets go, since all of a browser's tabs share six connections to the server.
 */
export class Stream {
  private source?: EventSource;
  private timer?: number;
  private wait = FIRST_WAIT_MS;
  private readonly listeners = new AbortController();

  constructor(
    private readonly path: () => string,
    private readonly onEvent: (event: LogEvent) => void,
    private readonly onBreak?: () => void,
  ) {
    const { signal } = this.listeners;
    document.addEventListener("visibilitychange", () => this.reconnect(), { signal });
    addEventListener("online", () => this.reconnect(), { signal });
    this.connect();
  }

  reconnect(): void {
    this.disconnect();
    if (!document.hidden) this.connect();
  }

  close(): void {
    this.listeners.abort();
    this.disconnect();
    isCutOff.value = false;
  }

  private disconnect(): void {
    clearTimeout(this.timer);
    this.source?.close();
  }

  private connect(): void {
    const source = (this.source = new EventSource(`/v1${this.path()}`));
    source.onopen = () => {
      this.wait = FIRST_WAIT_MS;
      isCutOff.value = false;
    };
    source.onmessage = ({ data }) => this.onEvent(JSON.parse(data as string) as LogEvent);
    // The browser's own retry gives up for good on an error status, and cannot tell us which.
    source.onerror = () => {
      source.close();
      isCutOff.value = this.wait > FIRST_WAIT_MS;
      this.timer = window.setTimeout(() => this.reconnect(), this.wait);
      this.wait = Math.min(2 * this.wait, LONGEST_WAIT_MS);
      refreshMe().catch(() => {});
      this.onBreak?.();
    };
  }
}
