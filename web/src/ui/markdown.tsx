// An agent's words. Three things keep them text, and each would do alone: markup in them is
// escaped, what the parser writes is sanitised, and the page's policy runs and loads nothing.
import DOMPurify from "dompurify";
import { Marked, type Token, type Tokens } from "marked";
import type { VNode } from "preact";
import { memo } from "preact/compat";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";

import { Code } from "./code";

/** A longer reply is shown as it came, since parsing it on every delta would stall the page. */
const LONGEST = 100_000;

function escape(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

const marked = new Marked({
  gfm: true,
  breaks: true,
  // With these two, markup is never recognised, and so is escaped as any text.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image: ({ href, text }) => `<a href="${escape(href)}">[Image: ${escape(text || href)}]</a>`,
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
    heading({ tokens, depth }) {
      const tag = `h${Math.min(depth + 1, 4)}`;
      return `<${tag}>${this.parser.parseInline(tokens)}</${tag}>`;
    },
  },
});

function sanitise(html: string): DocumentFragment {
  const fragment = DOMPurify.sanitize(html, {
    ALLOWED_TAGS:
      "a blockquote br code del em h2 h3 h4 hr li ol p pre strong table tbody td th thead tr ul".split(
        " ",
      ),
    ALLOWED_ATTR: ["href", "start", "align"],
    ALLOW_DATA_ATTR: false,
    ALLOW_ARIA_ATTR: false,
    RETURN_DOM_FRAGMENT: true,
  })!;
  for (const link of fragment.querySelectorAll("a")) {
    const href = link.getAttribute("href") ?? "";
    // Any other is a path in the sandbox, which here would lead into the API.
    if (/^(https?:\/\/|mailto:)/i.test(href))
      Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: href });
    else link.replaceWith(...link.childNodes);
  }
  return fragment;
}

function Prose({ token }: { token: Token }): VNode {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(
    () => element.current!.replaceChildren(sanitise(marked.parser([token]))),
    [token],
  );
  return <div ref={element} />;
}

/** While a reply streams, only its last block changes. */
const Block = memo(
  function Block({ token }: { token: Token }): VNode {
    if (token.type !== "code") return <Prose token={token} />;
    const { text, lang } = token as Tokens.Code;
    return <Code text={text} language={lang?.split(/\s/)[0]} />;
  },
  (before, after) => before.token.raw === after.token.raw,
);

function parse(text: string): Token[] | undefined {
  try {
    return text.length <= LONGEST ? marked.lexer(text) : undefined;
  } catch {
    return undefined; // Quotes or lists, nested deeper than the stack.
  }
}

export function Markdown({ text }: { text: string }): VNode {
  const tokens = useMemo(() => parse(text), [text]);
  if (!tokens) return <p class="verbatim">{text}</p>;
  return (
    <div class="markdown">
      {tokens.map((token, index) => token.type !== "space" && <Block key={index} token={token} />)}
    </div>
  );
}
