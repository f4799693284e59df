import Anser from "anser";
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { reveal } from "../lib/format";
import { canHighlight, highlight, type Token } from "../lib/highlight";

export function Tokens({ tokens }: { tokens: Token[] }): VNode {
  return <>{tokens.map(({ text, kind }) => (kind ? <span class={kind}>{text}</span> : text))}</>;
}

export function Code({ text, language = "" }: { text: string; language?: string }): VNode {
  const known = canHighlight(language) ? language : "";
  const tokens = useMemo(
    () =>
      highlight(reveal(text).split("\n"), known).flatMap((line, index) =>
        index ? [{ text: "\n", kind: "" }, ...line] : line,
      ),
    [text, known],
  );
  return (
    <pre class="code">
      <Tokens tokens={tokens} />
    </pre>
  );
}

/* eslint-disable no-control-regex -- they are what a terminal acts on */
const NOT_COLOUR = /\x1b(?:\][^\x07\x1b]*(?:\x07|\x1b\\)?|[()][\w]|[=>78])|[\0-\b\v\f\x0e-\x1a]/g;
/* eslint-enable no-control-regex */

/** A line that was drawn again and again, as a progress bar is, keeps its last state. */
function settle(text: string): string {
  return text
    .replace(NOT_COLOUR, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n");
}

/** What a command printed, with its colours. It opens at its end, where a failure is. */
export function Output({ text }: { text: string }): VNode {
  const element = useRef<HTMLPreElement>(null);
  const tokens = useMemo(
    () =>
      Anser.ansiToJson(settle(text.trimEnd()), { use_classes: true, remove_empty: true }).map(
        ({ content, fg }) => ({ text: content, kind: (fg ?? "").replace("bright-", "") }),
      ),
    [text],
  );
  useLayoutEffect(() => {
    element.current?.scrollTo(0, element.current.scrollHeight);
  }, [text]);
  if (!tokens.length) return <p class="quiet">It printed nothing.</p>;
  return (
    <pre class="output" tabIndex={0} ref={element}>
      <Tokens tokens={tokens} />
    </pre>
  );
}
