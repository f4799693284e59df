// A terminal in the sandbox. It is loaded on demand, and outlasts a change of view.
import { signal } from "@preact/signals";
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";

import { sentence } from "../lib/format";

/** Well under the server's limit for one message, however long a paste is. */
const PIECE = 64 * 1024;

interface Word {
  event?: { message: { metadata?: { text?: string } } };
  result?: { exit_status: number };
  error?: { message: string };
}

/**
 * xterm.js writes style elements and attributes, which the page's policy refuses. These elements
 * turn both into calls of the CSS object model, which the policy allows. It heeds its own option
 * `documentOverride` only in part, so while a shell is open the document makes no others.
 */
function createElement(tag: string, sheets: CSSStyleSheet[]): HTMLElement {
  const element = Document.prototype.createElement.call(document, tag === "style" ? "span" : tag);
  if (tag === "style") {
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets.push(sheet);
    Object.defineProperty(element, "textContent", {
      set: (text: string) => sheet.replaceSync(text),
    });
  }
  element.setAttribute = (name, value) =>
    name === "style"
      ? void (element.style.cssText = value)
      : Element.prototype.setAttribute.call(element, name, value);
  return element;
}

export class Shell {
  /** Why it has ended, once it has. */
  readonly ending = signal<string>();

  private readonly sheets: CSSStyleSheet[] = [];

  private readonly element = document.createElement("div");
  private readonly fit = new FitAddon();
  private readonly listeners = new AbortController();
  private socket?: WebSocket;
  private readonly early: (string | Uint8Array<ArrayBuffer>)[] = [];
  private readonly terminal = new Terminal({
    fontFamily: getComputedStyle(document.documentElement).getPropertyValue("--mono"),
    fontSize: 13,
    minimumContrastRatio: 4.5,
    scrollback: 5000,
    theme: { background: "#16181a", foreground: "#e4e4e1" },
  });

  constructor(
    private readonly path: string,
    private readonly argv: string[],
  ) {
    const { terminal } = this;
    terminal.loadAddon(this.fit);
    terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === "Tab" && shiftKey));
    terminal.onData((text) => this.type(new TextEncoder().encode(text)));
    terminal.onBinary((text) => this.type(Uint8Array.from(text, (each) => each.charCodeAt(0))));
    terminal.onResize(({ rows, cols }) =>
      this.send(JSON.stringify({ resize: { rows, columns: cols } })),
    );
    addEventListener("beforeunload", (event) => this.ending.value ?? event.preventDefault(), {
      signal: this.listeners.signal,
    });
  }

  /** Returns what to call when `parent` goes. */
  showIn(parent: HTMLElement): () => void {
    parent.replaceChildren(this.element);
    if (!this.socket) {
      Object.assign(document, { createElement: (tag: string) => createElement(tag, this.sheets) });
      this.terminal.open(this.element);
      this.fit.fit();
      this.connect();
      this.terminal.focus();
    }
    const observer = new ResizeObserver(() => this.fit.fit());
    observer.observe(parent);
    return () => observer.disconnect();
  }

  close(): void {
    this.listeners.abort();
    this.socket?.close();
    this.terminal.dispose();
    Reflect.deleteProperty(document, "createElement");
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter(
      (sheet) => !this.sheets.includes(sheet),
    );
  }

  private connect(): void {
    const { rows, cols } = this.terminal;
    const url = new URL(`/v1${this.path}/exec`, location.href.replace(/^http/, "ws"));
    url.search = new URLSearchParams([
      ...this.argv.map((word) => ["argv", word]),
      ["is_shell", "true"],
      ["terminal", "xterm-256color"],
      ["window", `${rows * 65536 + cols}`],
    ]).toString();
    const socket = (this.socket = new WebSocket(url));
    const options = { signal: this.listeners.signal };
    socket.binaryType = "arraybuffer";
    socket.addEventListener("open", () => this.early.forEach((each) => socket.send(each)), options);
    socket.addEventListener("message", ({ data }) => this.take(data as string), options);
    socket.addEventListener(
      "close",
      () => (this.ending.value ??= "The connection was lost, and the shell with it."),
      options,
    );
  }

  private take(data: string | ArrayBuffer): void {
    if (typeof data !== "string") return this.terminal.write(new Uint8Array(data, 1));
    const { event, result, error } = JSON.parse(data) as Word;
    const remark = event?.message.metadata?.text?.replace(/\p{Cc}/gu, " ");
    if (remark) this.terminal.writeln(`\r\npaddock: ${remark}`);
    if (result) this.ending.value = `The shell has ended, with status ${result.exit_status}.`;
    if (error) this.ending.value = sentence(error.message);
  }

  private type(bytes: Uint8Array<ArrayBuffer>): void {
    for (let at = 0; at < bytes.length; at += PIECE) this.send(bytes.subarray(at, at + PIECE));
  }

  private send(message: string | Uint8Array<ArrayBuffer>): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(message);
    else if (this.socket?.readyState === WebSocket.CONNECTING) this.early.push(message);
  }
}
