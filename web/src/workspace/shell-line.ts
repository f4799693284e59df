import { signal } from "@preact/signals";

import { FIRST_WAIT_MS, LONGEST_WAIT_MS } from "../api/stream";
import { sentence } from "../lib/format";
import { may } from "../lib/me";

/** Well under the server's limit for one message, however long a paste is. */
const PIECE = 64 * 1024;
/** How far the server may be ahead of the screen. More would delay a Ctrl-C. */
const LEAD = 128 * 1024;
/** What a server that is stopping says. The shell goes on in the engine. */
const PASSING = ["CANCELLED", "UNAVAILABLE"];

interface Joined {
  ticket: string;
  from: number;
  seen: number;
  typed: number;
  modes: string;
}

interface Word {
  event?: { message: { metadata: { kind: string; text?: string } } };
  result?: { exit_status: number };
  error?: { code: string; message: string };
}

interface Display {
  size: () => { rows: number; columns: number };
  /** Output was dropped, so what is on the screen cannot be built on. */
  startAgain: (modes: string) => void;
  /** What `isOld` has been on a terminal before, which answered any question in it. */
  show: (bytes: Uint8Array, isOld: boolean) => Promise<void>;
  remark: (text: string) => void;
}

/** Returns what to call with the size of each piece of output that has been drawn. */
function pace(socket: WebSocket): (size: number) => void {
  let drawn = 0;
  let until = 0;
  function allow(size: number): void {
    drawn += size;
    if (until - drawn > LEAD / 2 || socket.readyState !== WebSocket.OPEN) return;
    until = drawn + LEAD;
    socket.send(JSON.stringify({ until }));
  }
  socket.onopen = () => allow(0);
  return allow;
}

/** The connection to a shell. It connects again by itself, and goes on where it was both ways. */
export class Line {
  /** Why it has ended, once it has. */
  readonly ending = signal<string>();
  readonly isCutOff = signal(false);
  /** It holds until another window joins. */
  ticket?: string;

  private socket?: WebSocket;
  private isJoined = false;
  private timer?: number;
  private wait = FIRST_WAIT_MS;
  private shown = 0;
  private oldUntil = 0;
  /** What was typed after the first `confirmed` bytes. Only a new connection confirms any. */
  private typed: Uint8Array<ArrayBuffer>[] = [];
  private confirmed = 0;
  private readonly listeners = new AbortController();

  /** With no `argv` it only goes back to a shell that is there. */
  constructor(
    private readonly path: string,
    private readonly argv: string[],
    private readonly display: Display,
  ) {}

  open(): void {
    const { signal } = this.listeners;
    addEventListener("online", () => this.connect(), { signal });
    document.addEventListener("visibilitychange", () => document.hidden || this.doubt(), {
      signal,
    });
    this.connect();
  }

  /** A connection can die without a word, and a new one costs nothing. */
  doubt(): void {
    if (this.isJoined) this.connect();
  }

  /** The shell goes on. */
  close(): void {
    this.listeners.abort();
    this.disconnect();
  }

  type(bytes: Uint8Array<ArrayBuffer>): void {
    for (let at = 0; at < bytes.length; at += PIECE) {
      this.typed.push(bytes.subarray(at, at + PIECE));
      this.send(this.typed.at(-1)!);
    }
  }

  resize(): void {
    this.send(JSON.stringify({ resize: this.display.size() }));
  }

  private send(message: string | Uint8Array<ArrayBuffer>): void {
    if (this.isJoined && this.socket?.readyState === WebSocket.OPEN) this.socket.send(message);
  }

  private disconnect(): void {
    clearTimeout(this.timer);
    this.isJoined = false;
    if (!this.socket) return;
    this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
  }

  private end(reason: string): void {
    this.close();
    this.ending.value = reason;
  }

  private connect(): void {
    this.disconnect();
    if (!may("member")) return this.end("Your role no longer allows a shell.");
    const { rows, columns } = this.display.size();
    const url = new URL(`/v1${this.path}/shell`, location.href.replace(/^http/, "ws"));
    url.search = new URLSearchParams([
      ["window", `${rows * 65536 + columns}`],
      ...(this.ticket
        ? Object.entries({ ticket: this.ticket, after: `${this.shown}` })
        : this.argv.map((word) => ["argv", word])),
    ]).toString();
    const socket = (this.socket = new WebSocket(url));
    socket.binaryType = "arraybuffer";
    const allow = pace(socket);
    socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) =>
      typeof data === "string"
        ? this.heed(JSON.parse(data) as Word)
        : void this.show(new Uint8Array(data, 1)).then(() => allow(data.byteLength - 1));
    socket.onclose = () => {
      this.isJoined = false;
      this.isCutOff.value = true;
      this.timer = window.setTimeout(() => this.connect(), this.wait);
      this.wait = Math.min(2 * this.wait, LONGEST_WAIT_MS);
    };
  }

  private async show(bytes: Uint8Array): Promise<void> {
    const old = Math.max(this.oldUntil - this.shown, 0);
    this.shown += bytes.length;
    await Promise.all([
      old > 0 && this.display.show(bytes.subarray(0, old), true),
      old < bytes.length && this.display.show(bytes.subarray(old), false),
    ]);
  }

  private heed({ event, result, error }: Word): void {
    const details = event?.message.metadata;
    if (details?.kind === "shell.joined") this.join(details as unknown as Joined);
    if (details?.text) this.display.remark(details.text);
    if (result) this.end(`The shell has ended, with status ${result.exit_status}.`);
    if (error && !PASSING.includes(error.code)) this.end(sentence(error.message));
  }

  private join({ ticket, from, seen, typed, modes }: Joined): void {
    if (from > this.shown) this.display.startAgain(modes);
    // What went missing on the way to this same page was never answered.
    if (!this.ticket) this.oldUntil = seen;
    this.ticket = ticket;
    this.shown = from;
    this.wait = FIRST_WAIT_MS;
    this.isJoined = true;
    this.isCutOff.value = false;

    const unconfirmed = this.typed;
    let taken = typed - this.confirmed;
    this.typed = [];
    this.confirmed = typed;
    this.resize();
    for (const piece of unconfirmed) {
      this.type(piece.subarray(Math.max(taken, 0)));
      taken -= piece.length;
    }
  }
}
