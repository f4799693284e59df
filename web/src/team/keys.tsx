import { Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { at, call } from "../api/client";
import { useResource } from "../lib/hooks";
import { may } from "../lib/me";
import { Ago, Input, Select, Tick, type Values } from "../ui/controls";
import { Ask } from "../ui/dialog";
import { Loaded } from "../ui/states";
import { type Column, Table } from "../ui/table";

const KINDS = { anthropic: "Anthropic key", openai: "OpenAI key", git: "Git token" };

interface Key {
  key_id: string;
  kind: keyof typeof KINDS;
  address: string;
  shared: boolean;
  created_at: string;
}

function KeyFields(): VNode {
  const [kind, setKind] = useState("anthropic");
  return (
    <>
      <Select label="Kind" name="kind" options={Object.entries(KINDS)} onChange={setKind} />
      {kind === "git" && (
        <Input
          label="Repository’s URL"
          name="url"
          required
          placeholder="https://github.com/acme/app.git"
        />
      )}
      <Input label="Secret" name="secret" kind="secret" required />
      {kind !== "git" && may("admin") && (
        <Tick name="shared" label="For all the team, and not for me alone" />
      )}
    </>
  );
}

export function Keys(): VNode {
  const keys = useResource<Key[]>("/keys");
  const store = (values: Values): Promise<void> =>
    call("POST", "/keys", {
      kind: values("kind"),
      secret: values("secret"),
      url: values("url"),
      shared: !!values("shared"),
    }).then(keys.reload);

  const columns: Column<Key>[] = [
    { heading: "Kind", cell: (each) => <strong>{KINDS[each.kind]}</strong> },
    { heading: "Sent only to", class: "wide", cell: (each) => each.address },
    { heading: "Whose", cell: (each) => (each.shared ? "The team’s" : "Yours") },
    { heading: "Set", cell: (each) => <Ago at={each.created_at} /> },
    {
      heading: "Actions",
      class: "actions",
      cell: ({ key_id, kind, shared }) =>
        (!shared || may("admin")) && (
          <Ask
            button="Remove"
            class="small"
            title={`Remove this ${KINDS[kind]}?`}
            verb="Remove"
            isDangerous
            submit={() => call("DELETE", at`/keys/${key_id}`).then(keys.reload)}
          >
            <p>Work that is using it loses it at once.</p>
          </Ask>
        ),
    },
  ];

  return (
    <>
      <div class="page-head">
        <p>
          Keys are encrypted, are never shown again, and never enter a sandbox. Yours comes first,
          then the team’s, then the server’s.
        </p>
        <Ask
          button={
            <>
              <Plus /> Add a key
            </>
          }
          class="primary"
          title="Add a key"
          verb="Store it"
          submit={store}
        >
          <KeyFields />
        </Ask>
      </div>
      <Loaded resource={keys} what="the keys">
        {(rows) => (
          <Table
            label="Keys"
            columns={columns}
            rows={rows}
            keyOf={(each) => each.key_id}
            empty="None is stored. Add a model key, unless the server has one for everybody."
          />
        )}
      </Loaded>
    </>
  );
}
