import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { call } from "../api/client";
import { moment, reveal } from "../lib/format";
import { useResource } from "../lib/hooks";
import { navigate, query, withQuery } from "../lib/router";
import { Action } from "../ui/controls";
import { Loaded } from "../ui/states";
import { type Column, Table } from "../ui/table";

interface Entry {
  id: number;
  created_at: string;
  user: string;
  action: string;
  details: Record<string, unknown>;
}

interface Page {
  entries: Entry[];
  next_cursor: number | null;
}

const SUBJECTS = "budget credits draft environment host image key link network team token user";

function Details({ details }: { details: Entry["details"] }): VNode {
  const shown = Object.entries(details).flatMap(([name, value]) => {
    const parts = [value ?? []].flat().map((v) => (typeof v === "string" ? v : JSON.stringify(v)));
    return parts.length && name !== "workspace_id" ? [[name, parts.join(", ")] as const] : [];
  });
  return (
    <div class="details">
      {shown.map(([name, text]) => (
        <span key={name} title={text}>
          <span class="quiet">{name.replaceAll("_", " ")}</span>{" "}
          {/^[0-9a-f-]{32,}$/.test(text) ? text.slice(0, 8) : reveal(text)}
        </span>
      ))}
    </div>
  );
}

const COLUMNS: Column<Entry>[] = [
  { heading: "When", cell: (each) => moment(each.created_at) },
  { heading: "Who", cell: (each) => each.user },
  { heading: "What", cell: (each) => <strong>{each.action.replace(/[._]/g, " ")}</strong> },
  { heading: "Details", class: "wide", cell: (each) => <Details details={each.details} /> },
];

function Entries({ subject }: { subject: string | null }): VNode {
  const path = `/audit?${new URLSearchParams(subject ? { action: subject } : { limit: "100" })}`;
  const first = useResource<Page>(path);
  const [more, setMore] = useState<Page[]>([]);
  const cursor = (more.at(-1) ?? first.data)?.next_cursor;
  const loadMore = async (): Promise<void> =>
    setMore([...more, await call<Page>("GET", `${path}&cursor=${cursor}`)]);
  return (
    <Loaded resource={first} what="the audit log">
      {(page) => (
        <>
          <Table
            label="Audit log"
            columns={COLUMNS}
            rows={[page, ...more].flatMap((each) => each.entries)}
            keyOf={(each) => each.id}
            empty="Nothing of that kind has happened."
          />
          {cursor && <Action run={loadMore}>Show earlier</Action>}
        </>
      )}
    </Loaded>
  );
}

export function Audit(): VNode {
  const subject = query("about");
  return (
    <>
      <div class="page-head">
        <p>Approvals, pushes, grants and credits. Nobody can change or delete an entry.</p>
        <select
          aria-label="Entries about"
          value={subject ?? ""}
          onChange={(event) => navigate(withQuery({ about: event.currentTarget.value || null }))}
        >
          <option value="">Everything</option>
          {SUBJECTS.split(" ").map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
      </div>
      <Entries key={subject} subject={subject} />
    </>
  );
}
