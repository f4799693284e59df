// A terminal in the sandbox. It is loaded on demand, and outlasts a change of view.
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";

import { Line } from "./shell-line";

const ESC = "\x1b";
const PASTE = `${ESC}[200~`;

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
  readonly line: Line;

  private readonly sheets: CSSStyleSheet[] = [];
  private readonly element = document.createElement("div");
  private readonly fit = new FitAddon();
  private readonly terminal = new Terminal({
    fontFamily: getComputedStyle(document.documentElement).getPropertyValue("--mono"),
    fontSize: 13,
    minimumContrastRatio: 4.5,
    scrollback: 5000,
    theme: { background: "#16181a", foreground: "#e4e4e1" },
  });
  /** Pieces of old output that are still to be drawn. */
  private replays = 0;
  private key = "";

  constructor(path: string, argv: string[]) {
    const { terminal } = this;
    const line = (this.line = new Line(path, argv, {
      size: () => ({ rows: terminal.rows, columns: terminal.cols }),
      startAgain: (modes) => terminal.write(`${ESC}c${modes}paddock: earlier output is gone\r\n`),
      show: (bytes, isOld) => this.show(bytes, isOld),
      remark: (text) => terminal.writeln(`\r\npaddock: ${text.replace(/\p{Cc}/gu, " ")}`),
    }));
    terminal.loadAddon(this.fit);
    terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === "Tab" && shiftKey));
    terminal.onKey(({ key }) => (this.key = key));
    terminal.onData((text) => this.type(text));
    terminal.onBinary((text) => line.type(Uint8Array.from(text, (each) => each.charCodeAt(0))));
    terminal.onResize(() => line.resize());
  }

  /** Returns what to call when `parent` goes. */
  showIn(parent: HTMLElement): () => void {
    parent.replaceChildren(this.element);
    if (!this.terminal.element) {
      Object.assign(document, { createElement: (tag: string) => createElement(tag, this.sheets) });
      this.terminal.open(this.element);
      this.fit.fit();
      this.line.open();
      this.terminal.focus();
    }
    const observer = new ResizeObserver(() => this.fit.fit());
    observer.observe(parent);
    return () => observer.disconnect();
  }

  /** Only this view of it. */
  close(): void {
    this.line.close();
    this.terminal.dispose();
    Reflect.deleteProperty(document, "createElement");
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter(
      (sheet) => !this.sheets.includes(sheet),
    );
  }

  private show(bytes: Uint8Array, isOld: boolean): Promise<void> {
    if (isOld) this.replays++;
    return new Promise((done) =>
      this.terminal.write(bytes, () => {
        if (isOld) this.replays--;
        done();
      }),
    );
  }

  /** A terminal types its answers, as to where its cursor is. An old question has had one. */
  private type(text: string): void {
    const isAnswer = text.startsWith(ESC) && text !== this.key && !text.startsWith(PASTE);
    if (!this.replays || !isAnswer) this.line.type(new TextEncoder().encode(text));
  }
}
