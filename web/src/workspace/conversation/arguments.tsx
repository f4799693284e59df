import type { VNode } from "preact";

import { languageOf } from "../../lib/highlight";
import { Code } from "../../ui/code";

/** All of a tool's arguments, since a person may be about to allow them. */
export function Arguments({ value }: { value: unknown }): VNode {
  if (typeof value === "string") return <Code text={value} />;
  const members = Object.entries((value ?? {}) as Record<string, unknown>);
  const path = members.find(([name]) => /^file_?path$/i.test(name))?.[1];
  const languageFor = (name: string): string =>
    name === "command"
      ? "sh"
      : typeof path === "string" && !/path/i.test(name)
        ? languageOf(path)
        : "";
  if (members.length === 1 && typeof members[0]![1] === "string")
    return <Code text={members[0]![1]} language={languageFor(members[0]![0])} />;
  return (
    <dl class="pairs">
      {members.map(([name, member]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>
            {typeof member === "string" ? (
              <Code text={member} language={languageFor(name)} />
            ) : (
              <Code text={JSON.stringify(member, null, 2)} language="json" />
            )}
          </dd>
        </div>
      ))}
    </dl>
  );
}
