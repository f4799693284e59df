import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";

interface CardProps {
  icon: LucideIcon;
  title: ComponentChildren;
  /** It waits for a person, and is drawn to catch the eye. */
  isAsking?: boolean;
  children?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Card({ icon: Icon, title, isAsking, children, actions }: CardProps): VNode {
  return (
    <div class={isAsking ? "card asking" : "card"}>
      <h2>
        <Icon /> <span>{title}</span>
      </h2>
      {children}
      {actions && <div class="row actions">{actions}</div>}
    </div>
  );
}
