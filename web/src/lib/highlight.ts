import { signal } from "@preact/signals";
import type { RootContent } from "hast";
import type { createLowlight } from "lowlight";

export interface Token {
  text: string;
  kind: string;
}

// A grammar is regular expressions, and their time on hostile text has no good bound.
const LONGEST_TEXT = 100_000;
const LONGEST_LINE = 1000;

const grammars = signal<ReturnType<typeof createLowlight>>();
let isWanted = false;

/** A component that calls this is drawn again once the grammars have come. */
export function canHighlight(language: string): boolean {
  if (language && !isWanted) {
    isWanted = true;
    import("./grammars").then(
      (module) => (grammars.value = module.grammars),
      () => (isWanted = false),
    );
  }
  return grammars.value?.registered(language) ?? false;
}

export function languageOf(path: string): string {
  return path.toLowerCase().replace(/.*[./]/s, "");
}

function flatten(nodes: RootContent[], kind: string, lines: Token[][]): void {
  for (const node of nodes)
    if (node.type === "element")
      flatten(node.children, (node.properties.className as string[])[0] ?? kind, lines);
    else if (node.type === "text")
      node.value.split("\n").forEach((text, index) => {
        if (index) lines.push([]);
        if (text) lines.at(-1)!.push({ text, kind });
      });
}

/** The tokens of each line. They are text, and never markup. */
export function highlight(lines: string[], language: string): Token[][] {
  const text = lines.join("\n");
  const isTame = text.length <= LONGEST_TEXT && lines.every((line) => line.length <= LONGEST_LINE);
  if (!isTame || !canHighlight(language)) return lines.map((text) => [{ text, kind: "" }]);
  const tokens: Token[][] = [[]];
  flatten(grammars.value!.highlight(language, text).children, "", tokens);
  return tokens;
}
