import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { Form, type FormProps } from "./controls";

interface DialogProps {
  title: string;
  close: () => void;
  children: ComponentChildren;
}

/** Open for as long as it is drawn. */
export function Dialog({ title, close, children }: DialogProps): VNode {
  const id = useId();
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current!;
    dialog.showModal();
    // Closing gives the focus back, which mere removal does not.
    return () => dialog.close();
  }, []);
  return (
    <dialog ref={element} aria-labelledby={id} onClose={close}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

interface OpenerProps {
  button: ComponentChildren;
  class?: string;
  label?: string;
  children: (close: () => void) => VNode;
}

/** A button, and the dialog that it opens. */
export function Opener({ button, class: style, label, children }: OpenerProps): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={style} aria-label={label} onClick={() => setOpen(true)}>
        {button}
      </button>
      {isOpen && children(() => setOpen(false))}
    </>
  );
}

type AskProps = Omit<OpenerProps, "children"> & Omit<FormProps, "cancel"> & { title: string };

/** A button that asks first, with a form or only for a yes. */
export function Ask({ button, class: style, label, title, submit, ...form }: AskProps): VNode {
  return (
    <Opener button={button} class={style} label={label}>
      {(close) => (
        <Dialog title={title} close={close}>
          <Form {...form} submit={(values) => submit(values).then(close)} cancel={close} />
        </Dialog>
      )}
    </Opener>
  );
}
