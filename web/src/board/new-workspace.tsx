import { Eye } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../api/client";
import type { Harness, Project, Status } from "../api/types";
import { agentName } from "../lib/format";
import { useLoaded, useResource, useTitle } from "../lib/hooks";
import { may, me } from "../lib/me";
import { navigate, query } from "../lib/router";
import { stored } from "../lib/stored";
import { Field, Form, Input, Select, Tick, type Values } from "../ui/controls";
import { Empty, Loaded } from "../ui/states";
import { outbox } from "../workspace/outbox";

const FOLDER = "folder";
const NOTHING = "nothing";
/** Agents read the recent history, and a project's usual single commit has none. */
const DEPTH = 100;

interface Offers {
  projects: Project[];
  harnesses: Harness[];
  name: string;
}

async function loadOffers(): Promise<Offers> {
  const [projects, harnesses, { name }] = await Promise.all([
    call<Project[]>("GET", "/projects"),
    call<Harness[]>("GET", "/harnesses"),
    call<{ name: string }>("GET", "/workspace/name"),
  ]);
  return { projects, harnesses, name };
}

export function AgentFields(props: { harnesses: Harness[]; usual?: string }): VNode {
  const installed = props.harnesses.filter((each) => each.installed);
  const usual =
    installed.find((each) => each.name === props.usual) ?? installed.find((each) => each.default);
  return (
    <div class="pair">
      <Select
        key={usual?.name}
        label="Agent"
        name="harness"
        options={installed.map(({ name }) => [name, agentName(name)])}
        initial={usual?.name}
      />
      <Input label="Model" name="model" placeholder="The agent’s usual one" />
    </div>
  );
}

function KeyWarning(): VNode | null {
  const { data } = useResource<{ probes: { available: boolean }[] }>("/credentials/status");
  if (!data || data.probes.some((each) => each.available)) return null;
  return (
    <p class="warning">
      There is no model key, so no agent can work yet. <a href="/team/keys">Add a key</a>.
    </p>
  );
}

function originOf(source: string, project: Project | undefined, values: Values): object {
  if (source === NOTHING) return { empty: true };
  const branches = { base: values("base"), branch: values("branch") };
  if (!project) return { repo: values("folder"), ...branches };
  const { project_id, remote, default_branch } = project;
  if (!remote) return { project_id };
  return { project_id, ...branches, base: branches.base ?? default_branch, depth: DEPTH };
}

function Start({ offers: { projects, harnesses, name } }: { offers: Offers }): VNode {
  const { person_id } = me.value!;
  const message = stored(`${person_id} first message`, "");
  const last = stored(`${person_id} last start`, { source: "", folder: "" });
  const sources: [string, string][] = projects.map((each) => [each.project_id, each.name]);
  if (may("operator")) sources.push([FOLDER, "A folder on the server’s machine"]);
  sources.push([NOTHING, "An empty folder"]);
  const offered = sources.map(([value]) => value);
  const [source, setSource] = useState(
    [query("project") ?? "", last.value.source].find((each) => offered.includes(each)) ??
      offered[0]!,
  );
  const project = projects.find((each) => each.project_id === source);

  async function submit(values: Values): Promise<void> {
    const made = await call<Status>("POST", "/workspaces/create", {
      ...originOf(source, project, values),
      name: values("name") ?? name,
      harness: values("harness"),
      model: values("model"),
      budget: values("budget") && Number(values("budget")),
      skip_permissions: values("ask") ? false : undefined,
    });
    const prompt = values("message");
    if (prompt)
      await outbox.send(made.workspace_id, {
        prompt,
        conversation_id: crypto.randomUUID(),
        harness: values("harness"),
        model: values("model"),
      });
    message.value = "";
    last.value = { source, folder: values("folder") ?? last.value.folder };
    navigate(`/w/${made.workspace_name}`);
  }

  return (
    <Form submit={submit} verb="Start">
      <KeyWarning />
      <Select
        label="Project"
        name="source"
        options={sources}
        initial={source}
        onChange={setSource}
        hint={<a href="/projects?add">Add a project</a>}
      />
      {source === FOLDER && (
        <Input
          label="Folder"
          name="folder"
          required
          initial={last.value.folder}
          placeholder="/home/you/src/app"
          hint="It is copied with its uncommitted work, and changes only when you apply the draft."
        />
      )}
      {(source === FOLDER || project?.remote) && (
        <div class="pair">
          <Input
            label="Start from"
            name="base"
            placeholder={project?.default_branch ?? "The folder as it is"}
          />
          <Input label="Branch to push to" name="branch" placeholder="paddock/NAME" />
        </div>
      )}
      <AgentFields harnesses={harnesses} usual={project?.workspace_settings.default_harness} />
      <Field label="Message" hint="Leave it empty to approve the project’s checks first.">
        {(field) => (
          <textarea
            {...field}
            name="message"
            rows={5}
            placeholder="What should the agent do?"
            value={message.value}
            onInput={(event) => (message.value = event.currentTarget.value)}
            onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
              if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form!.requestSubmit();
            }}
          />
        )}
      </Field>
      <div class="pair">
        <Input label="Name" name="name" placeholder={name} />
        <Input label="Budget, in dollars" name="budget" kind="amount" placeholder="The usual" />
      </div>
      <Tick name="ask" label="The agent asks before each command and edit" />
    </Form>
  );
}

export function NewWorkspace(): VNode {
  useTitle("New workspace");
  const offers = useLoaded(loadOffers);
  return (
    <div class="page narrow">
      <h1>New workspace</h1>
      {may("member") ? (
        <Loaded resource={offers} what="the projects">
          {(data) => <Start offers={data} />}
        </Loaded>
      ) : (
        <Empty icon={Eye} title="A viewer cannot start work">
          Ask one of <a href="/team">the team’s admins</a> to make you a member.
        </Empty>
      )}
    </div>
  );
}
