import type { VNode } from "preact";

import { at, call } from "../api/client";
import { useResource } from "../lib/hooks";
import { may } from "../lib/me";
import { Action, Ago, Form, Input } from "../ui/controls";
import { Loaded } from "../ui/states";
import { type Column, Table } from "../ui/table";

interface Host {
  host: string;
  user: string;
  created_at: string;
}

interface Allowed {
  hosts: Host[];
  presets: string[];
  settings: string[];
}

function Names({ title, names }: { title: string; names: string[] }): VNode | null {
  if (!names.length) return null;
  return (
    <section class="stack">
      <h2>{title}</h2>
      <p class="row">
        {names.map((name) => (
          <span key={name} class="chip">
            {name}
          </span>
        ))}
      </p>
    </section>
  );
}

export function Hosts(): VNode {
  const allowed = useResource<Allowed>("/hosts");
  const columns: Column<Host>[] = [
    { heading: "Host", class: "wide", cell: (each) => <strong>{each.host}</strong> },
    { heading: "Allowed by", cell: (each) => each.user },
    { heading: "Since", cell: (each) => <Ago at={each.created_at} /> },
    {
      heading: "Actions",
      class: "actions",
      cell: ({ host }) =>
        may("admin") && (
          <Action
            class="small"
            label={`Remove ${host}`}
            run={() => call("DELETE", at`/hosts/${host}`).then(allowed.reload)}
          >
            Remove
          </Action>
        ),
    },
  ];
  return (
    <>
      <div class="page-head">
        <p>
          A sandbox reaches only these hosts, and those that its own workspace allows. Each can also
          be sent your code. A change holds at once.
        </p>
      </div>
      {may("admin") && (
        <Form
          class="inline"
          verb="Allow"
          submit={(get) => call("POST", "/hosts", { host: get("host") }).then(allowed.reload)}
        >
          <Input
            label="Host, for all the team"
            name="host"
            required
            placeholder="NAME, *.SUFFIX or NAME:PORT"
          />
        </Form>
      )}
      <Loaded resource={allowed} what="the hosts">
        {({ hosts, presets, settings }) => (
          <>
            <Table
              label="The team’s hosts"
              columns={columns}
              rows={hosts}
              keyOf={(each) => each.host}
              empty={`The team has added none.${may("admin") ? "" : " An admin can."}`}
            />
            <Names title="Package registries" names={presets} />
            <Names title="From the server’s settings" names={settings} />
          </>
        )}
      </Loaded>
    </>
  );
}
