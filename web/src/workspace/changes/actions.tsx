// What can be done with a draft as a whole.
import { ArrowUpFromLine, Download, FolderInput, Undo2 } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import type { Status } from "../../api/types";
import { count, reveal, shortId } from "../../lib/format";
import { may } from "../../lib/me";
import { Verdict, verdictOf } from "../../ui/badges";
import { Action, Field, Form, Input, Tick, type Values } from "../../ui/controls";
import { Ask, Dialog, Opener } from "../../ui/dialog";
import { useWorkspace } from "../store";

interface Push {
  pushed: boolean;
  branch: string | null;
  commit: string | null;
  pull_request: { opened: boolean; url: string | null; problem: string | null } | null;
}

function isOnServer({ folder, uploaded }: Status): boolean {
  return !!folder && !uploaded && may("operator");
}

function Evidence({ status, reviewed }: { status: Status; reviewed: string }): VNode {
  if (reviewed !== status.draft.tree)
    return <p class="warning">The draft has just changed. Cancel, and review it again.</p>;
  const needsCheck = !!status.environment.approved || status.require_check;
  const hasPassed = status.check_result === "passed";
  return (
    <>
      <p class="row">
        <Verdict result={verdictOf(status)} />
        <span>
          Draft <code>{shortId(status.draft.tree)}</code>,{" "}
          {count(status.draft.files.length, "file")}
        </span>
      </p>
      {!hasPassed && <p class="warning">Nothing proves that this draft works.</p>}
      {!hasPassed && needsCheck && (
        <Tick name="unchecked" label="Go ahead without a passed check" required />
      )}
    </>
  );
}

function Pushed({ push: { pushed, branch, commit, pull_request } }: { push: Push }): VNode {
  const { url, opened, problem } = pull_request ?? {};
  return (
    <>
      <p role="status">
        {pushed ? (
          <>
            Pushed <code>{shortId(commit!)}</code> to <code>{branch}</code>.
          </>
        ) : (
          "The remote has all of it already."
        )}
      </p>
      {problem && <p class="warning">No pull request was opened: {problem}</p>}
      {url && /^https?:\/\//.test(url) && (
        <a href={url} target="_blank" rel="noopener noreferrer">
          {opened ? "See the pull request" : "Open one yourself"}
        </a>
      )}
    </>
  );
}

interface LeavingProps {
  /** The one that is on the screen. The server refuses if the draft is another by then. */
  tree: string;
  close: () => void;
}

function PushDialog({ tree, close }: LeavingProps): VNode {
  const workspace = useWorkspace();
  const status = workspace.now;
  const [reviewed] = useState(tree);
  const [push, setPush] = useState<Push>();

  async function submit(values: Values): Promise<void> {
    const result = await workspace.act<{ push: Push }>("POST", "/push", {
      tree: reviewed,
      message: values("message"),
      pr: !!values("pr"),
      unchecked: !!values("unchecked"),
    });
    setPush(result.push);
  }

  return (
    <Dialog title={`Push to ${status.push_branch}`} close={close}>
      {push ? (
        <div class="stack">
          <Pushed push={push} />
          <div class="row">
            <button class="primary" ref={(button) => button?.focus()} onClick={close}>
              Done
            </button>
          </div>
        </div>
      ) : (
        <Form verb="Push" submit={submit} cancel={close}>
          <Evidence status={status} reviewed={reviewed} />
          <Field label="Commit message">
            {(field) => (
              <textarea
                {...field}
                name="message"
                rows={3}
                placeholder="The first line of the first message"
              />
            )}
          </Field>
          <Tick name="pr" label="Open a pull request, with the check’s receipt" />
        </Form>
      )}
    </Dialog>
  );
}

function ApplyDialog({ tree, close }: LeavingProps): VNode {
  const workspace = useWorkspace();
  const [reviewed] = useState(tree);
  const submit = (values: Values): Promise<void> =>
    workspace
      .act("POST", "/apply", { tree: reviewed, unchecked: !!values("unchecked") })
      .then(close);
  return (
    <Dialog title="Apply the draft" close={close}>
      <Form verb="Apply" submit={submit} cancel={close}>
        <p>
          It is merged into <code>{workspace.now.folder}</code>. If it conflicts, nothing changes.
        </p>
        <Evidence status={workspace.now} reviewed={reviewed} />
      </Form>
    </Dialog>
  );
}

function Keep(): VNode {
  const workspace = useWorkspace();
  const keep = (path?: string): Promise<unknown> =>
    workspace.act("POST", "/keep", { paths: path && [path] });
  const inDraft = new Set(workspace.now.draft.files.map((each) => each.path));
  const leftOut = new Map(
    workspace.log.entries
      .flatMap((entry) => (entry.type === "kept" ? entry.leftOut : []))
      .filter(({ path }) => !inDraft.has(path))
      .map(({ path, reason }) => [path, reason]),
  );
  return (
    <Ask
      button="Keep…"
      title="Add the sandbox’s changes to the draft"
      verb="Keep"
      submit={(values) => keep(values("path"))}
    >
      <Input
        label="File or folder"
        name="path"
        placeholder="All that has changed"
        hint="Installs, caches and what git ignores are kept only if you name them."
      />
      {leftOut.size > 0 && (
        <ul class="left-out" aria-label="Left out so far">
          {[...leftOut].slice(-100).map(([path, reason]) => (
            <li key={path} class="row">
              <span class="grow">
                <code>{reveal(path)}</code> <small>{reason}</small>
              </span>
              <Action class="small" label={`Keep ${path}`} run={() => keep(path)}>
                Keep
              </Action>
            </li>
          ))}
        </ul>
      )}
    </Ask>
  );
}

function Undo(): VNode | null {
  const workspace = useWorkspace();
  const last = workspace.now.turns.findLast((each) => !each.undone);
  if (!last || workspace.now.working) return null;
  return (
    <Ask
      button={
        <>
          <Undo2 /> Undo turn {last.turn_number}
        </>
      }
      title={`Undo turn ${last.turn_number}?`}
      verb="Undo"
      isDangerous
      submit={() => workspace.act("POST", "/undo")}
    >
      <p>Its changes leave the draft and the sandbox, and the agent forgets it.</p>
    </Ask>
  );
}

/** `tree` is the draft that the diff shows, once it shows a whole one. */
export function DraftActions({ tree }: { tree?: string }): VNode {
  const { now, path } = useWorkspace();
  const hasFiles = now.draft.files.length > 0;
  const canLeave = tree && (hasFiles || now.draft_state === "pending");
  return (
    <div class="row">
      {may("member") && <Keep />}
      {may("member") && <Undo />}
      {hasFiles && (
        <a class="button" href={`/v1${path}/diff`} download={`${now.workspace_name}.patch`}>
          <Download /> Patch
        </a>
      )}
      {canLeave && isOnServer(now) && (
        <Opener
          class="primary"
          button={
            <>
              <FolderInput /> Apply…
            </>
          }
        >
          {(close) => <ApplyDialog tree={tree} close={close} />}
        </Opener>
      )}
      {canLeave && may("member") && (now.remote || isOnServer(now)) && (
        <Opener
          class={isOnServer(now) ? "" : "primary"}
          button={
            <>
              <ArrowUpFromLine /> Push…
            </>
          }
        >
          {(close) => <PushDialog tree={tree} close={close} />}
        </Opener>
      )}
    </div>
  );
}
