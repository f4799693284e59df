import { FolderGit2, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { at, call } from "../api/client";
import type { LeftOut, Project } from "../api/types";
import { megabytes } from "../lib/files";
import { count, projectName } from "../lib/format";
import { useResource, useTask, useTitle } from "../lib/hooks";
import { may } from "../lib/me";
import { navigate, query } from "../lib/router";
import { Ago, Field, Form, Input, Select, type Values } from "../ui/controls";
import { Ask, Dialog, Opener } from "../ui/dialog";
import { Empty, Loaded, Problem } from "../ui/states";
import { type Column, Table } from "../ui/table";
import { type Folder, readFolder, upload } from "./upload";

function FolderField(props: { folder?: Folder; choose: (folder?: Folder) => void }): VNode {
  const { folder, choose } = props;
  const task = useTask();
  const hint = folder
    ? `${count(folder.files.length, "file")}, ${megabytes(folder.bytes)}. ` +
      `Left here: ${count(folder.ignored, "file")} that git keeps or ignores.`
    : "Its history, and whatever git ignores, stay here. Drafts come back as patches.";
  return (
    <>
      <Field label="Folder" hint={hint}>
        {(field) => (
          <input
            {...field}
            {...{ webkitdirectory: true }}
            type="file"
            required
            onChange={({ currentTarget }) => {
              choose(undefined);
              task.run(() => readFolder([...currentTarget.files!]).then(choose));
            }}
          />
        )}
      </Field>
      <Problem error={task.error} />
    </>
  );
}

function RemoteFields({ project }: { project?: Project }): VNode {
  return (
    <>
      <Input
        label="Repository’s URL"
        name="remote"
        required
        initial={project?.remote}
        placeholder="https://github.com/acme/app.git"
      />
      <Input label="Default branch" name="branch" initial={project?.default_branch ?? "main"} />
      <Input
        label="Access token"
        name="token"
        kind="secret"
        hint="To fetch a private repository, and to push. It is stored encrypted, for you alone, and never enters a sandbox."
      />
    </>
  );
}

interface EditorProps {
  project?: Project;
  close: () => void;
  saved: (leftOut: LeftOut[]) => void;
}

function Editor({ project, close, saved }: EditorProps): VNode {
  const [kind, setKind] = useState(project?.upload_tree ? "upload" : "remote");
  const [folder, setFolder] = useState<Folder>();
  const save = (body: object): Promise<unknown> =>
    project
      ? call("PATCH", at`/projects/${project.project_id}`, body)
      : call("POST", "/projects", body);

  async function saveUpload(values: Values): Promise<LeftOut[]> {
    if (!folder) throw new Error("choose a folder that can be uploaded");
    const name = values("name") ?? folder.name;
    const made = await upload(folder, name);
    await save({ name, upload: made });
    return made.left_out;
  }

  async function saveRemote(values: Values): Promise<LeftOut[]> {
    // A token is of no use with ssh.
    const remote = values("remote")!.replace(/^git@([^:/]+):\/?/, "https://$1/");
    const name = values("name") ?? projectName(remote);
    const secret = values("token");
    if (secret) await call("POST", "/keys", { kind: "git", url: remote, secret });
    await save({ name, remote, default_branch: values("branch") });
    return [];
  }

  return (
    <Dialog title={project ? `Change ${project.name}` : "Add a project"} close={close}>
      <Form
        verb={project ? "Save" : "Add"}
        cancel={close}
        submit={(values) =>
          (kind === "upload" ? saveUpload : saveRemote)(values).then(saved).then(close)
        }
      >
        {!project && (
          <Select
            label="From"
            name="kind"
            onChange={setKind}
            options={[
              ["remote", "A git remote"],
              ["upload", "A folder on this computer"],
            ]}
          />
        )}
        {kind === "upload" ? (
          <FolderField folder={folder} choose={setFolder} />
        ) : (
          <RemoteFields project={project} />
        )}
        <Input
          label="Name"
          name="name"
          initial={project?.name}
          placeholder={kind === "upload" ? (folder?.name ?? "The folder’s") : "The repository’s"}
        />
      </Form>
    </Dialog>
  );
}

function columns(saved: (leftOut: LeftOut[]) => void): Column<Project>[] {
  const actions = (project: Project): VNode => (
    <div class="row">
      <a class="button small" href={at`/new?project=${project.project_id}`}>
        Start a workspace
      </a>
      <Opener button={project.upload_tree ? "Upload again" : "Change"} class="small">
        {(close) => <Editor project={project} close={close} saved={saved} />}
      </Opener>
      <Ask
        button="Remove"
        class="small"
        title={`Remove ${project.name}?`}
        verb="Remove"
        isDangerous
        submit={() => call("DELETE", at`/projects/${project.project_id}`).then(() => saved([]))}
      >
        <p>It goes from this list, for all the team. Its workspaces must be deleted first.</p>
      </Ask>
    </div>
  );
  return [
    {
      heading: "Project",
      class: "wide",
      cell: (each) => (
        <div class="two-lines">
          <strong>{each.name}</strong>
          <span>{each.remote || "An uploaded folder"}</span>
        </div>
      ),
    },
    { heading: "Branch", cell: (each) => (each.remote ? each.default_branch : "None") },
    { heading: "Changed", cell: (each) => <Ago at={each.updated_at} /> },
    { heading: "Actions", class: "actions", cell: (each) => may("member") && actions(each) },
  ];
}

export function Projects(): VNode {
  useTitle("Projects");
  const projects = useResource<Project[]>("/projects");
  const [leftOut, setLeftOut] = useState<LeftOut[]>([]);
  function saved(left: LeftOut[]): void {
    setLeftOut(left);
    projects.reload();
  }
  const add = may("member") && (
    <a class="button primary" href="/projects?add">
      <Plus /> Add a project
    </a>
  );
  return (
    <div class="page">
      <div class="page-head">
        <h1>Projects</h1>
        {!!projects.data?.length && add}
      </div>
      {leftOut.length > 0 && (
        <p class="warning" role="status">
          Not stored: {leftOut.map(({ path, reason }) => `${path} (${reason})`).join(", ")}.
        </p>
      )}
      <Loaded resource={projects} what="the projects">
        {(rows) =>
          rows.length ? (
            <Table
              label="Projects"
              columns={columns(saved)}
              rows={rows}
              keyOf={(each) => each.project_id}
            />
          ) : (
            <Empty icon={FolderGit2} title="No projects yet" actions={add}>
              A project is a git remote or an uploaded folder, with the checks that its drafts must
              pass. {!add && "A member can add one."}
            </Empty>
          )
        }
      </Loaded>
      {add && query("add") !== null && (
        <Editor close={() => navigate("/projects", { replace: true })} saved={saved} />
      )}
    </div>
  );
}
