import { ChevronRight } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

interface FoldProps {
  summary: ComponentChildren;
  /** Not drawn until it is opened. */
  children: () => ComponentChildren;
  class?: string;
  /** Until the person opens or closes it. */
  isOpen?: boolean;
}

export function Fold({ summary, children, class: style = "", isOpen = false }: FoldProps): VNode {
  const [chosen, choose] = useState<boolean>();
  const open = chosen ?? isOpen;
  return (
    <details
      class={`fold ${style}`}
      open={open}
      onToggle={({ currentTarget }) => currentTarget.open !== open && choose(currentTarget.open)}
    >
      <summary>
        <ChevronRight class="chevron" />
        {summary}
      </summary>
      {open && <div class="folded">{children()}</div>}
    </details>
  );
}
