import { Plus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { at, call } from "../api/client";
import { moment } from "../lib/format";
import { useResource } from "../lib/hooks";
import { Action, Ago, Input, Secret, Select, type Values } from "../ui/controls";
import { Ask } from "../ui/dialog";
import { Loaded } from "../ui/states";
import { type Column, Table } from "../ui/table";

interface Token {
  token_id: string;
  user: string;
  kind: "api" | "session" | "link";
  label: string | null;
  expires_at: string | null;
  last_used_at: string | null;
}

const KINDS = { api: "Token", session: "A browser’s session", link: "A link that is not yet used" };
const DAY = 86400;

export function Tokens(): VNode {
  const tokens = useResource<Token[]>("/tokens");
  const [made, setMade] = useState<[value: string, advice: string]>();

  async function makeToken(values: Values): Promise<void> {
    const body = { label: values("label"), expires: Number(values("days")) * DAY || undefined };
    const { token } = await call<{ token: string }>("POST", "/tokens", body);
    setMade([token, "Copy it now: it is not shown again. It can do all that you can."]);
    tokens.reload();
  }

  async function makeLink(): Promise<void> {
    const { link } = await call<{ link: string }>("POST", "/links");
    setMade([link, "Open it in another browser, or give it to paddock login. It works once."]);
    tokens.reload();
  }

  const columns: Column<Token>[] = [
    {
      heading: "What",
      class: "wide",
      cell: ({ kind, label, token_id }) => (
        <div class="two-lines">
          <span>{(kind === "api" && label) || KINDS[kind]}</span>
          <span>{token_id.slice(0, 8)}</span>
        </div>
      ),
    },
    { heading: "Whose", cell: (each) => each.user },
    { heading: "Used", cell: ({ last_used_at: time }) => (time ? <Ago at={time} /> : "Never") },
    { heading: "Expires", cell: ({ expires_at: time }) => (time ? moment(time) : "Never") },
    {
      heading: "Actions",
      class: "actions",
      cell: ({ token_id, user }) => (
        <Ask
          button="Revoke"
          class="small"
          title={`Revoke this of ${user}’s?`}
          verb="Revoke"
          isDangerous
          submit={() => call("DELETE", at`/tokens/${token_id}`).then(tokens.reload)}
        >
          <p>It ends at once, with the streams and terminals that it has opened.</p>
        </Ask>
      ),
    },
  ];

  return (
    <>
      <div class="page-head">
        <p>How programs, command lines and browsers sign in.</p>
        <Action run={makeLink}>Make a sign-in link</Action>
        <Ask
          button={
            <>
              <Plus /> New token
            </>
          }
          class="primary"
          title="Make a token"
          verb="Make it"
          submit={makeToken}
        >
          <Input label="What it is for" name="label" required placeholder="CI" />
          <Select
            label="It expires"
            name="days"
            initial="30"
            options={[
              ["1", "In a day"],
              ["30", "In 30 days"],
              ["365", "In a year"],
              ["0", "Never"],
            ]}
          />
        </Ask>
      </div>
      {made && <Secret value={made[0]}>{made[1]}</Secret>}
      <Loaded resource={tokens} what="the tokens">
        {(rows) => (
          <Table label="Tokens" columns={columns} rows={rows} keyOf={(each) => each.token_id} />
        )}
      </Loaded>
    </>
  );
}
