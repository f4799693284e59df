import { ChevronRight } from "lucide-preact";
import { Fragment, type VNode } from "preact";
import { memo } from "preact/compat";
import { useMemo, useState } from "preact/hooks";

import { count, reveal } from "../../lib/format";
import { canHighlight, languageOf } from "../../lib/highlight";
import { may } from "../../lib/me";
import { Tokens } from "../../ui/code";
import { Ask } from "../../ui/dialog";
import { Lazy } from "../../ui/lazy";
import { type Comment, CommentBox, commentFor, isSamePlace, useComments } from "./comments";
import { type FileDiff, type Line, tokensOf } from "./patch";

const ROW_PX = 20;
const ROWS_IN_BLOCK = 60;
/** A larger change, which is mostly a generated file, is folded at first. */
const MOST_LINES_OPEN = 1500;

/** A hunk's heading, one line, or the two sides. */
type Row = string | [Line] | [Line | undefined, Line | undefined];

function rowsOf(file: FileDiff, isSplit: boolean): Row[] {
  return file.hunks.flatMap(({ heading, lines }, index): Row[] => {
    const rows = lines.flatMap((line): Row[] => {
      if (!isSplit) return [[line]];
      if (line.kind === "context") return [[line, line]];
      if (line.kind === "removed") return [[line, line.twin]];
      return line.twin ? [] : [[undefined, line]];
    });
    return index || heading !== "Line 1" ? [heading, ...rows] : rows;
  });
}

const SIGNS = { context: "", added: "+", removed: "−" };

interface SideProps {
  line?: Line;
  numbers: (number | undefined)[];
  language: string;
  isTabStop: boolean;
  comment?: (line: Line) => void;
}

function Side({ line, numbers, language, isTabStop, comment }: SideProps): VNode {
  const tokens = useMemo(() => (line ? tokensOf(line, language) : []), [line, language]);
  if (!line) return <div class="side absent" />;
  const shown = numbers.map((number, index) => <span key={index} data-number={number} />);
  return (
    <div class={`side ${line.kind}`}>
      {comment ? (
        <button
          class="number"
          tabIndex={isTabStop ? 0 : -1}
          aria-label={`Comment on ${line.new ? "line" : "removed line"} ${line.new ?? line.old}`}
          onClick={() => comment(line)}
        >
          {shown}
        </button>
      ) : (
        <span class="number">{shown}</span>
      )}
      <span class="sign">{SIGNS[line.kind]}</span>
      <code>
        <Tokens tokens={tokens} />
        {line.isUnended && <span class="unended">no line break</span>}
      </code>
    </div>
  );
}

function Block({ path, rows }: { path: string; rows: Row[] }): VNode {
  const comments = useComments();
  const own = comments.value.filter((each) => each.path === path);
  const language = canHighlight(languageOf(path)) ? languageOf(path) : "";
  const firstRow = rows.find((row) => typeof row !== "string");

  function open(line: Line): void {
    const fresh = commentFor(path, line);
    if (!own.some((each) => isSamePlace(each, fresh))) comments.value = [...comments.value, fresh];
  }

  const on = (row: (Line | undefined)[]): Comment[] =>
    own.filter((each) => row.some((line) => line && isSamePlace(each, commentFor(path, line))));
  return (
    <>
      {rows.map((row, index) =>
        typeof row === "string" ? (
          <div key={index} class="hunk">
            {row}
          </div>
        ) : (
          <Fragment key={index}>
            <div class="sides">
              {row.map((line, side) => (
                <Side
                  key={side}
                  line={line}
                  numbers={
                    row.length === 1 ? [line!.old, line!.new] : [side ? line?.new : line?.old]
                  }
                  language={language}
                  isTabStop={row === firstRow}
                  comment={may("member") ? open : undefined}
                />
              ))}
            </div>
            {on(row).map((comment) => (
              <CommentBox key={`${comment.isRemoved}`} comment={comment} />
            ))}
          </Fragment>
        ),
      )}
    </>
  );
}

/** Tab stops at each block of lines, and the arrows go from line to line. */
function moveAmongLines(event: KeyboardEvent): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const target = event.target as HTMLElement;
  if (!step || !target.matches(".number")) return;
  const all = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>(".number")];
  all[all.indexOf(target) + step]?.focus();
  event.preventDefault();
}

function Lines({ file, isSplit }: { file: FileDiff; isSplit: boolean }): VNode {
  const blocks = useMemo(() => {
    // With nothing on one side, half of the width would be blank.
    const rows = rowsOf(file, isSplit && file.status !== "added" && file.status !== "deleted");
    return Array.from({ length: Math.ceil(rows.length / ROWS_IN_BLOCK) }, (_, index) =>
      rows.slice(index * ROWS_IN_BLOCK, (index + 1) * ROWS_IN_BLOCK),
    );
  }, [file, isSplit]);
  return (
    <div class="lines" onKeyDown={moveAmongLines}>
      {blocks.map((rows, index) => (
        <Lazy key={`${isSplit} ${index}`} height={rows.length * ROW_PX}>
          {() => <Block path={file.path} rows={rows} />}
        </Lazy>
      ))}
    </div>
  );
}

export function Tally({ added, removed }: { added: number; removed: number }): VNode {
  return (
    <span class="tally">
      {added > 0 && <span class="plus">+{added}</span>}
      {removed > 0 && <span class="minus">−{removed}</span>}
    </span>
  );
}

interface FileProps {
  file: FileDiff;
  isSplit: boolean;
  runsOnHost: boolean;
  drop?: (path: string) => Promise<unknown>;
}

export const FileView = memo(function FileView(props: FileProps): VNode {
  const { file, isSplit, runsOnHost, drop } = props;
  const size = file.added + file.removed;
  const [isOpen, setOpen] = useState(size <= MOST_LINES_OPEN);
  const name = reveal(file.path);
  return (
    <div class="file" data-path={file.path}>
      <div class="file-head">
        <h2>
          <button class="plain" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            <ChevronRight class="chevron" /> <code>{name}</code>
          </button>
        </h2>
        {file.status !== "modified" && <span class="quiet">{file.status}</span>}
        <Tally {...file} />
        {drop && (
          <Ask
            button="Drop"
            class="small"
            label={`Drop ${name}`}
            title={`Drop the change to ${name}?`}
            verb="Drop"
            isDangerous
            submit={() => drop(file.path)}
          >
            <p>It is taken back, in the draft and in the sandbox.</p>
          </Ask>
        )}
      </div>
      {runsOnHost && (
        <p class="remark caution">
          Your own tools or your CI may run this file, outside any sandbox. Read it with care.
        </p>
      )}
      {file.remarks.length > 0 && <p class="remark">{file.remarks.join(" ")}</p>}
      {isOpen ? (
        <Lines file={file} isSplit={isSplit} />
      ) : (
        size > MOST_LINES_OPEN && (
          <p class="remark">
            <button class="small" onClick={() => setOpen(true)}>
              Show {count(size, "changed line")}
            </button>
          </p>
        )
      )}
    </div>
  );
});
