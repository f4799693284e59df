import { signal } from "@preact/signals";
import { Columns2, FileDiff as FileDiffIcon, Rows2 } from "lucide-preact";
import type { VNode } from "preact";
import { useCallback, useEffect, useMemo, useRef } from "preact/hooks";

import { count, reveal, textOf } from "../../lib/format";
import { useLoaded } from "../../lib/hooks";
import { may } from "../../lib/me";
import { address, navigate, query, withQuery } from "../../lib/router";
import { stored } from "../../lib/stored";
import { Fold } from "../../ui/fold";
import { Empty, Loaded } from "../../ui/states";
import { useWorkspace } from "../store";
import { DraftActions } from "./actions";
import { ReviewBar } from "./comments";
import { FileView, Tally } from "./file";
import { loadPatch, type Patch } from "./patch";
import { inTreeOrder, Tree } from "./tree";

const prefersSplit = stored("side by side", false);
const wideScreen = matchMedia("(min-width: 761px)");
const isWide = signal(wideScreen.matches);
wideScreen.onchange = ({ matches }) => (isWide.value = matches);

function Warnings({ patch }: { patch: Patch }): VNode {
  const { conflicts, unkept_turn, draft } = useWorkspace().now;
  return (
    <>
      {conflicts.length > 0 && (
        <p class="warning">
          A sync has left conflicts in {conflicts.map((each) => reveal(textOf(each))).join(", ")}.
          Ask the agent to resolve them.
        </p>
      )}
      {unkept_turn && (
        <p class="warning">A turn was cut short, and its work is not in the draft. Keep adds it.</p>
      )}
      {patch.isCut && (
        <p class="warning">
          This is too large for a page, so only {patch.files.length} of{" "}
          {count(draft.files.length, "file")} are shown. Download the patch to read them all.
        </p>
      )}
    </>
  );
}

function Files({ patch, turn }: { patch: Patch; turn: string | null }): VNode {
  const workspace = useWorkspace();
  const scroller = useRef<HTMLDivElement>(null);
  const files = useMemo(() => inTreeOrder(patch.files), [patch]);
  const risky = new Set(workspace.now.draft.files.flatMap((f) => (f.runs_on_host ? f.path : [])));
  const drop = useCallback(
    (path: string) => {
      const exact = workspace.now.draft.files.find((each) => each.path === path)?.path_bytes;
      return workspace.act("POST", "/drop", { paths: [exact ?? path] });
    },
    [workspace],
  );

  // On every navigation, so that the same link leads back to its file.
  const visit = address.value;
  useEffect(() => {
    const wanted = visit.searchParams.get("file");
    const all = scroller.current!.querySelectorAll<HTMLElement>(".file");
    const file = [...all].find((each) => each.dataset.path === wanted);
    file?.scrollIntoView();
    file?.querySelector("button")?.focus({ preventScroll: true });
  }, [visit]);

  const tree = (
    <nav class="tree" aria-label="Changed files">
      <Tree files={files} base={withQuery({ file: null })} />
    </nav>
  );
  return (
    <div class="diff">
      {files.length > 0 && isWide.value && tree}
      <div class="scroller" ref={scroller} tabIndex={0} role="region" aria-label="Diff">
        <Warnings patch={patch} />
        {files.length > 1 && !isWide.value && <Fold summary="Go to a file">{() => tree}</Fold>}
        {files.map((file) => (
          <FileView
            key={file.path}
            file={file}
            isSplit={prefersSplit.value && isWide.value}
            runsOnHost={risky.has(file.path)}
            drop={may("member") && !turn ? drop : undefined}
          />
        ))}
        {!files.length && !patch.isCut && (
          <Empty
            icon={FileDiffIcon}
            title={turn ? "That turn changed nothing" : "The draft is empty"}
          >
            What an agent changes is kept here at the end of its turn.
            {may("member") && " What you change in a shell is added by Keep."}
          </Empty>
        )}
      </div>
    </div>
  );
}

function Scope({ turn, patch }: { turn: string | null; patch?: Patch }): VNode {
  const turns = useWorkspace().now.turns.filter((each) => each.draft_tree && !each.undone);
  const sum = (member: "added" | "removed"): number =>
    patch!.files.reduce((total, file) => total + file[member], 0);
  return (
    <div class="row grow">
      {(turns.length > 1 || turn) && (
        <select
          aria-label="What to show"
          value={turn ?? ""}
          onChange={({ currentTarget: { value } }) =>
            navigate(withQuery({ turn: value || null, file: null }))
          }
        >
          <option value="">The whole draft</option>
          {turns.map(({ turn_number }) => (
            <option key={turn_number} value={turn_number}>
              Turn {turn_number} alone
            </option>
          ))}
        </select>
      )}
      {!!patch?.files.length && (
        <>
          <span>{count(patch.files.length, "file")}</span>
          <Tally added={sum("added")} removed={sum("removed")} />
          <div class="toggle" role="group" aria-label="Layout">
            <button aria-pressed={!prefersSplit.value} onClick={() => (prefersSplit.value = false)}>
              <Rows2 /> Unified
            </button>
            <button aria-pressed={prefersSplit.value} onClick={() => (prefersSplit.value = true)}>
              <Columns2 /> Side by side
            </button>
          </div>
        </>
      )}
    </div>
  );
}

export function Changes(): VNode {
  const { now, path } = useWorkspace();
  const { tree, base_tree } = now.draft;
  const stands = now.turns.some((each) => `${each.turn_number}` === query("turn") && !each.undone);
  const turn = stands ? query("turn") : null;
  const loaded = useLoaded(
    useCallback(async () => {
      const patch = tree && base_tree ? await loadPatch(path, turn) : { files: [], isCut: false };
      return { patch, tree, turn };
    }, [path, tree, base_tree, turn]),
  );
  return (
    <div class="changes">
      <div class="toolbar row">
        <Scope turn={turn} patch={loaded.data?.patch} />
        <DraftActions tree={(!loaded.data?.turn && loaded.data?.tree) || undefined} />
      </div>
      <Loaded resource={loaded} what="the diff">
        {(data) => <Files patch={data.patch} turn={data.turn} />}
      </Loaded>
      <ReviewBar />
    </div>
  );
}
