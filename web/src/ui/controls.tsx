import { Check, Copy } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { ago, moment } from "../lib/format";
import { useNow, useTask } from "../lib/hooks";
import { Problem, Spinner } from "./states";

interface ActionProps {
  run: () => Promise<unknown>;
  children: ComponentChildren;
  class?: string;
  label?: string;
}

/** A button for one call. It stays focusable meanwhile, and says beside itself what went wrong. */
export function Action({ run, children, class: style, label }: ActionProps): VNode {
  const task = useTask();
  const element = useRef<HTMLButtonElement>(null);
  // A button often goes once its work is done. The focus then stays near, and not at the page's top.
  useLayoutEffect(() => {
    const button = element.current!;
    return () => {
      const near =
        button.form?.querySelector("textarea") ?? button.closest<HTMLElement>(".scroller, main");
      if (document.activeElement === button) near?.focus({ preventScroll: true });
    };
  }, []);
  return (
    <>
      {" "}
      <button
        ref={element}
        type="button"
        class={style}
        aria-label={label}
        aria-disabled={task.isBusy}
        onClick={() => task.run(run)}
      >
        {task.isBusy && <Spinner />}
        {children}
      </button>
      <Problem error={task.error} />
    </>
  );
}

/** A field's text without the spaces around it, or undefined if that is nothing. */
export type Values = (name: string) => string | undefined;

export interface FormProps {
  submit: (values: Values) => Promise<unknown>;
  verb: string;
  children?: ComponentChildren;
  class?: string;
  isDangerous?: boolean;
  cancel?: () => void;
}

export function Form({ submit, verb, children, isDangerous, cancel, ...rest }: FormProps): VNode {
  const task = useTask();
  function onSubmit(event: SubmitEvent): void {
    event.preventDefault();
    const form = event.currentTarget as HTMLFormElement;
    const data = new FormData(form);
    task.run(async () => {
      await submit((name) => (data.get(name) as string | null)?.trim() || undefined);
      form.reset();
    });
  }
  return (
    <form class={rest.class ?? "stack"} onSubmit={onSubmit}>
      {children}
      <Problem error={task.error} />
      <div class="row submit">
        <button class={isDangerous ? "danger" : "primary"} aria-disabled={task.isBusy}>
          {task.isBusy && <Spinner />}
          {verb}
        </button>
        {cancel && (
          <button type="button" onClick={cancel}>
            Cancel
          </button>
        )}
      </div>
    </form>
  );
}

interface FieldProps {
  label: string;
  hint?: ComponentChildren;
  children: (attributes: { id: string; "aria-describedby"?: string }) => VNode;
}

export function Field({ label, hint, children }: FieldProps): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface InputProps {
  label: string;
  name: string;
  hint?: ComponentChildren;
  placeholder?: string;
  initial?: string;
  required?: boolean;
  kind?: "secret" | "amount";
}

const KINDS = {
  secret: { type: "password", autocomplete: "new-password" },
  amount: { type: "number", min: 0, step: "any" },
  text: { type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: false },
} as const;

export function Input({ label, hint, initial, kind, ...rest }: InputProps): VNode {
  return (
    <Field label={label} hint={hint}>
      {(field) => <input {...field} {...rest} {...KINDS[kind ?? "text"]} defaultValue={initial} />}
    </Field>
  );
}

interface SelectProps {
  label: string;
  name: string;
  hint?: ComponentChildren;
  options: [value: string, label: string][];
  initial?: string;
  onChange?: (value: string) => void;
}

export function Select({ label, name, hint, options, initial, onChange }: SelectProps): VNode {
  return (
    <Field label={label} hint={hint}>
      {(field) => (
        <select {...field} name={name} onChange={(event) => onChange?.(event.currentTarget.value)}>
          {options.map(([value, text]) => (
            <option key={value} value={value} {...{ defaultSelected: value === initial }}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Tick(props: { name: string; label: string; required?: boolean }): VNode {
  return (
    <label class="tick">
      <input type="checkbox" name={props.name} required={props.required} /> {props.label}
    </label>
  );
}

export function CopyButton({ text, label }: { text: () => Promise<string>; label: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    await navigator.clipboard.writeText(await text());
    setCopied(true);
    setTimeout(() => setCopied(false), 2000);
  }
  return (
    <Action run={copy}>
      {isCopied ? <Check /> : <Copy />} {isCopied ? "Copied" : label}
    </Action>
  );
}

/** A token or a link, which the server gives only once. */
export function Secret({ value, children }: { value: string; children: ComponentChildren }): VNode {
  return (
    <div class="secret" role="status">
      <p>{children}</p>
      <div class="row">
        <code>{value}</code>
        <CopyButton text={() => Promise.resolve(value)} label="Copy" />
      </div>
    </div>
  );
}

export function Ago({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={moment(at)}>
      {ago(at, useNow(30_000))}
    </time>
  );
}

interface TabsProps {
  label: string;
  current: string;
  tabs: { name: string; href: string; text: ComponentChildren }[];
}

export function Tabs({ label, current, tabs }: TabsProps): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ name, href, text }) => (
        <a key={name} href={href} aria-current={name === current ? "page" : undefined}>
          {text}
        </a>
      ))}
    </nav>
  );
}
