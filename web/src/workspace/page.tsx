import { ArrowUpFromLine, Ellipsis, GitBranch, SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useId, useMemo, useState } from "preact/hooks";

import { call } from "../api/client";
import type { Project, Status } from "../api/types";
import { branchOf, sourceOf } from "../board/board";
import { count, dollars } from "../lib/format";
import { useResource, useTitle } from "../lib/hooks";
import { may } from "../lib/me";
import { navigate } from "../lib/router";
import { State, stateOf, Verdict, verdictOf } from "../ui/badges";
import { Action, Input, Tabs } from "../ui/controls";
import { Ask } from "../ui/dialog";
import { Empty, Loading, Problem } from "../ui/states";
import { Changes } from "./changes/changes";
import { Checks } from "./checks";
import { Conversation } from "./conversation/conversation";
import { useWorkspace, Workspace, WorkspaceContext } from "./store";
import { Terminal } from "./terminal";

const VIEWS: [name: string, title: string, () => VNode][] = [
  ["", "Conversation", Conversation],
  ["changes", "Changes", Changes],
  ["terminal", "Terminal", Terminal],
  ["checks", "Checks", Checks],
];

/** Conflicts go to the agent, and the call lasts until it has seen to them. */
function Sync(): VNode {
  const workspace = useWorkspace();
  const [outcome, setOutcome] = useState("");
  async function sync(): Promise<void> {
    setOutcome("");
    const result = await workspace.act<{ sync: { moved: boolean }; error?: string }>(
      "POST",
      "/sync",
    );
    if (result.error) throw new Error(result.error);
    setOutcome(result.sync.moved ? "It is now on the latest commit." : "It was up to date.");
  }
  return (
    <>
      <Action run={sync}>Sync with the base branch</Action>
      <p class="quiet" role="status">
        {outcome}
      </p>
    </>
  );
}

function Menu(): VNode {
  const workspace = useWorkspace();
  const { state, workspace_name: name, draft, draft_state, remote } = workspace.now;
  const id = useId();
  const hide = (): void => document.getElementById(id)?.hidePopover();

  async function fork(forkName?: string): Promise<void> {
    const made = await call<Status>("POST", `${workspace.path}/fork`, { name: forkName });
    navigate(`/w/${made.workspace_name}`);
  }

  async function remove(): Promise<void> {
    await call("DELETE", `${workspace.path}?force=true`);
    navigate("/");
  }

  return (
    <>
      <button class="icon" aria-label="More actions" popovertarget={id}>
        <Ellipsis />
      </button>
      <div id={id} popover="auto" class="menu">
        {state === "active" && (
          <Action run={() => workspace.act("POST", "/pause").then(hide)}>Pause</Action>
        )}
        {state === "paused" && (
          <Action run={() => workspace.act("POST", "/resume").then(hide)}>Resume</Action>
        )}
        {remote && <Sync />}
        <Ask button="Fork…" title={`Fork ${name}`} verb="Fork" submit={(get) => fork(get("name"))}>
          <p>The fork has the same files and conversations, and goes its own way.</p>
          <Input label="Name" name="name" placeholder="A generated one" />
        </Ask>
        <Ask button="Delete…" title={`Delete ${name}?`} verb="Delete" isDangerous submit={remove}>
          <p>Its sandbox, conversations and checks go for good, for all the team.</p>
          {draft_state === "pending" && (
            <p class="warning">
              Its draft of {count(draft.files.length, "file")} has not been pushed, and will be
              lost.
            </p>
          )}
        </Ask>
      </div>
    </>
  );
}

function Head({ view }: { view: string }): VNode {
  const status = useWorkspace().now;
  const { workspace_name: name, draft, budget_usd: budget } = status;
  const projects = useResource<Project[]>("/projects").data;
  const waits = stateOf(status)[0] === "waiting";
  useTitle(`${waits ? "● " : ""}${name} · ${VIEWS.find(([each]) => each === view)![1]}`);
  const tabs = VIEWS.map(([each, title]) => ({
    name: each,
    href: `/w/${name}${each && "/"}${each}`,
    text: (
      <>
        {title}
        {each === "changes" && draft.files.length > 0 && (
          <span class="count">{draft.files.length}</span>
        )}
      </>
    ),
  }));
  return (
    <div class="workspace-head">
      <div class="identity">
        <h1>{name}</h1>
        <span role="status" class="row">
          <State workspace={status} />
          {(draft.files.length > 0 || verdictOf(status)) && <Verdict result={verdictOf(status)} />}
        </span>
        <span class="facts">
          {projects && <span>{sourceOf(status, projects)}</span>}
          {branchOf(status) && (
            <span>
              <GitBranch /> {branchOf(status)}
            </span>
          )}
          {status.draft_state === "pushed" && (
            <span>
              <ArrowUpFromLine /> Pushed
            </span>
          )}
          <span>
            {dollars(status.total_cost_usd)}
            {budget !== null && ` of ${dollars(budget)}`}
          </span>
        </span>
        {may("member") && <Menu />}
      </div>
      <Tabs label="Views of the workspace" current={view} tabs={tabs} />
    </div>
  );
}

export function WorkspacePage({ name, view }: { name: string; view: string }): VNode {
  const workspace = useMemo(() => new Workspace(name), [name]);
  useEffect(() => () => workspace.close(), [workspace]);
  const error = workspace.error.value;
  if (error?.status === 404)
    return (
      <Empty
        icon={SearchX}
        title={`There is no workspace called ${name}`}
        actions={<a href="/">See the workspaces</a>}
      >
        It may have been deleted, or be another team’s.
      </Empty>
    );
  if (!workspace.status.value)
    return (
      <div class="page">
        {error ? (
          <Problem error={error} retry={() => void workspace.refresh()} />
        ) : (
          <Loading what={name} />
        )}
      </div>
    );
  const View = VIEWS.find(([each]) => each === view)![2];
  return (
    <WorkspaceContext.Provider value={workspace}>
      <div class="workspace">
        <Head view={view} />
        <Body workspace={workspace} View={View} />
      </div>
    </WorkspaceContext.Provider>
  );
}

/** A component of its own, so that the head is not drawn again for every event. */
function Body({ workspace, View }: { workspace: Workspace; View: () => VNode }): VNode {
  const view = useMemo(() => <View />, [View]);
  return workspace.version.value ? view : <Loading what="its events" />;
}
