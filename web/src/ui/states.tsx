// What a view shows in place of its content.
import { CircleAlert, LoaderCircle, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";

import { sentence } from "../lib/format";
import type { Resource } from "../lib/hooks";

/** The server's own words, in which backticks mark a command. */
export function Words({ text }: { text: string }): VNode {
  const parts = text.split(/`([^`\n]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

export function Spinner(): VNode {
  return <LoaderCircle class="spin" />;
}

export function Loading({ what }: { what: string }): VNode {
  return (
    <p class="loading" role="status">
      <Spinner /> Loading {what}…
    </p>
  );
}

export function Problem(props: { error?: Error | string; retry?: () => void }): VNode | null {
  const { error, retry } = props;
  if (!error) return null;
  return (
    <div class="problem" role="alert">
      <CircleAlert />
      <span>
        <Words text={sentence(typeof error === "string" ? error : error.message)} />
      </span>
      {retry && (
        <button type="button" class="small" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  children: ComponentChildren;
  actions?: ComponentChildren;
}

export function Empty({ icon: Icon, title, children, actions }: EmptyProps): VNode {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      <p>{children}</p>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

interface LoadedProps<T> {
  resource: Resource<T>;
  what: string;
  children: (data: T) => ComponentChildren;
}

export function Loaded<T>({ resource, what, children }: LoadedProps<T>): VNode {
  if (resource.error) return <Problem error={resource.error} retry={resource.reload} />;
  return resource.data === undefined ? <Loading what={what} /> : <>{children(resource.data)}</>;
}
