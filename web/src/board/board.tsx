import { Boxes, Plus, SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";

import { isCutOff, Stream } from "../api/stream";
import type { Project, Summary } from "../api/types";
import { agentName, dollars, projectName } from "../lib/format";
import { useResource, useTitle } from "../lib/hooks";
import { may } from "../lib/me";
import { navigate, query, withQuery } from "../lib/router";
import { State, stateOf, type Tone, Verdict, verdictOf } from "../ui/badges";
import { Ago } from "../ui/controls";
import { Empty, Loading, Problem } from "../ui/states";
import { type Column, Table } from "../ui/table";

const GROUPS: [string, Tone[]][] = [
  ["Waiting for a person", ["waiting", "broken"]],
  ["At work", ["busy"]],
  ["At rest", ["idle", "resting"]],
];

const DRAFTS = { empty: "No changes", pending: "", applied: "Applied", pushed: "Pushed" };

function useBoard(): Summary[] | undefined {
  const [board, setBoard] = useState<Summary[]>();
  useEffect(() => {
    const byId = new Map<string, Summary>();
    const stream = new Stream(
      () => "/board",
      ({ message: { metadata = {} } }) => {
        if (metadata.is_whole) byId.clear();
        for (const each of metadata.changed ?? []) byId.set(each.workspace_id, each);
        for (const id of metadata.removed ?? []) byId.delete(id);
        setBoard([...byId.values()].sort((a, b) => b.last_active.localeCompare(a.last_active)));
      },
    );
    return () => stream.close();
  }, []);
  return board;
}

export function sourceOf(workspace: Summary, projects: Project[] = []): string {
  const saved = projects.find((each) => each.project_id === workspace.project_id);
  return saved?.name ?? projectName(workspace.remote || workspace.folder || "");
}

/** Where its draft would go. An upload has no remote, and so only its own. */
export function branchOf({ remote, push_branch, branch }: Summary): string {
  return (remote && push_branch) || branch;
}

function columns(projects?: Project[]): Column<Summary>[] {
  return [
    {
      heading: "Workspace",
      class: "wide",
      cell: (each) => (
        <div class="two-lines">
          <a href={`/w/${each.workspace_name}`}>{each.workspace_name}</a>
          <span>{each.title ?? "No message yet"}</span>
        </div>
      ),
    },
    { heading: "State", cell: (each) => <State workspace={each} /> },
    {
      heading: "Branch",
      cell: (each) => (
        <div class="two-lines">
          <span>{sourceOf(each, projects) || "No project"}</span>
          <span>{branchOf(each)}</span>
        </div>
      ),
    },
    { heading: "Agent", cell: (each) => agentName(each.agent ?? each.harness) },
    {
      heading: "Check",
      cell: (each) => (
        <div class="row">
          {(each.draft_state !== "empty" || verdictOf(each)) && (
            <Verdict result={verdictOf(each)} />
          )}
          <span class="quiet">{DRAFTS[each.draft_state]}</span>
        </div>
      ),
    },
    { heading: "Cost", class: "number", cell: (each) => dollars(each.total_cost_usd) },
    {
      heading: "Active",
      cell: (each) => (
        <div class="two-lines">
          <Ago at={each.last_active} />
          <span>{each.created_by}</span>
        </div>
      ),
    },
  ];
}

function NewButton(): VNode | null {
  return may("member") ? (
    <a class="button primary" href="/new">
      <Plus /> New workspace
    </a>
  ) : null;
}

function Groups({ board, projects }: { board: Summary[]; projects?: Project[] }): VNode {
  const words = (query("find") ?? "").toLowerCase().split(/\s+/);
  const found = board.filter((each) => {
    const { workspace_name: name, title, created_by } = each;
    const text = [name, title, created_by, branchOf(each), sourceOf(each, projects)].join(" ");
    return words.every((word) => text.toLowerCase().includes(word));
  });
  if (!found.length)
    return (
      <Empty icon={SearchX} title="No workspace fits">
        Try a part of its name, message, project, branch or person.
      </Empty>
    );
  return (
    <div class="board stack">
      {GROUPS.map(([title, tones]) => {
        const rows = found.filter((each) => tones.includes(stateOf(each)[0]));
        return (
          rows.length > 0 && (
            <section key={title}>
              <h2>
                {title} <span class="count">{rows.length}</span>
              </h2>
              <Table
                label={title}
                columns={columns(projects)}
                rows={rows}
                keyOf={(each) => each.workspace_id}
              />
            </section>
          )
        );
      })}
    </div>
  );
}

function Beginning({ hasProjects }: { hasProjects: boolean }): VNode {
  const first = (
    <>
      <a class="button primary" href="/projects?add">
        <Plus /> Add a project
      </a>
      <a class="button" href="/new">
        Start without one
      </a>
    </>
  );
  return (
    <Empty
      icon={Boxes}
      title="No workspaces yet"
      actions={may("member") && (hasProjects ? <NewButton /> : first)}
    >
      In a workspace, an agent works on a copy of a project. What it changes is a draft, which is
      checked in a clean sandbox before anybody pushes it.
      {!may("member") && " They appear here as your team starts them."}
    </Empty>
  );
}

export function Board(): VNode {
  const board = useBoard();
  const projects = useResource<Project[]>("/projects").data;
  const waiting = board?.filter((each) => stateOf(each)[0] === "waiting").length;
  useTitle(waiting ? `(${waiting}) Workspaces` : "Workspaces");
  return (
    <div class="page">
      <div class="page-head">
        <h1>Workspaces</h1>
        {!!board?.length && (
          <>
            <input
              type="search"
              aria-label="Find a workspace"
              placeholder="Find…"
              value={query("find") ?? ""}
              onInput={({ currentTarget }) =>
                navigate(withQuery({ find: currentTarget.value || null }), { replace: true })
              }
            />
            <NewButton />
          </>
        )}
      </div>
      {board?.length ? (
        <Groups board={board} projects={projects} />
      ) : board ? (
        <Beginning hasProjects={!!projects?.length} />
      ) : isCutOff.value ? (
        <Problem error="the workspaces cannot be loaded" retry={() => location.reload()} />
      ) : (
        <Loading what="the workspaces" />
      )}
    </div>
  );
}
