import { Download } from "lucide-preact";
import type { VNode } from "preact";

import { call } from "../api/client";
import { credits } from "../lib/format";
import { useResource } from "../lib/hooks";
import { may } from "../lib/me";
import { Input, type Values } from "../ui/controls";
import { Ask } from "../ui/dialog";
import { Loaded } from "../ui/states";
import { type Column, Table } from "../ui/table";
import { Chart } from "./chart";

interface Balance {
  capped: boolean;
  balance: number | null;
  held: number;
  available: number | null;
  rates: { per_dollar: number; sandbox_hour: number; build: number };
}

interface Use {
  day: string;
  user: string;
  workspace_id: string | null;
  workspace_name: string | null;
  sandbox_seconds: number;
  model_calls: number;
  credits: number;
}

export interface Usage {
  since: string;
  until: string;
  rows: Use[];
}

const MOST_ROWS = 20;

function Breakdown(props: { by: string; heading: string; name: (use: Use) => string }): VNode {
  const usage = useResource<Usage>(`/usage?by=${props.by}`);
  const columns: Column<Use>[] = [
    { heading: props.heading, class: "wide", cell: props.name },
    { heading: "Model calls", class: "number", cell: (use) => use.model_calls.toLocaleString() },
    {
      heading: "Sandbox",
      class: "number",
      cell: (use) => `${(use.sandbox_seconds / 3600).toFixed(2)} h`,
    },
    { heading: "Credits", class: "number", cell: (use) => credits(use.credits) },
  ];
  return (
    <section class="stack">
      <h2>By {props.by}</h2>
      <Loaded resource={usage} what="the usage">
        {({ rows }) => (
          <>
            <Table
              label={`Use by ${props.by}`}
              columns={columns}
              rows={rows.toSorted((a, b) => b.credits - a.credits).slice(0, MOST_ROWS)}
              keyOf={(use) => use.workspace_id ?? props.name(use)}
              empty="Nothing has been used in these 30 days."
            />
            {rows.length > MOST_ROWS && <p class="quiet">The CSV has all {rows.length}.</p>}
          </>
        )}
      </Loaded>
    </section>
  );
}

function Figure({ title, value }: { title: string; value: number | null }): VNode {
  return (
    <div class="panel">
      <dt>{title}</dt>
      <dd>{value === null ? "Unlimited" : credits(value)}</dd>
    </div>
  );
}

export function Credits(): VNode {
  const balance = useResource<Balance>("/credits");
  const daily = useResource<Usage>("/usage?by=day");

  function set(values: Values): Promise<void> {
    const text = values("balance");
    const body = text ? { balance: Number(text) } : { unlimited: true };
    return call("PUT", "/credits", body).then(balance.reload);
  }

  return (
    <Loaded resource={balance} what="the balance">
      {(now) => (
        <>
          <div class="page-head">
            <p>
              A dollar of model calls costs {credits(now.rates.per_dollar)}, a sandbox’s hour{" "}
              {credits(now.rates.sandbox_hour)} and a new environment {credits(now.rates.build)}.
            </p>
            <a class="button" href="/v1/usage.csv" download="usage.csv">
              <Download /> CSV
            </a>
            {may("owner") && (
              <Ask
                button="Set the balance"
                class="primary"
                title="Set the team’s balance"
                verb="Set it"
                submit={set}
              >
                <Input
                  label="Credits"
                  name="balance"
                  kind="amount"
                  placeholder="Unlimited"
                  initial={now.balance?.toFixed(2)}
                  hint={
                    now.capped && !may("operator")
                      ? "The server’s operator has set it, so you can only lower it."
                      : "Without enough, new work is refused, and running work finishes."
                  }
                />
              </Ask>
            )}
          </div>
          <dl class="figures">
            <Figure title="Balance" value={now.balance} />
            <Figure title="Held by work" value={now.held} />
            <Figure title="Available" value={now.available} />
          </dl>
          <section class="stack">
            <h2>{may("admin") ? "The team’s use" : "Your use"}, in the last 30 days</h2>
            <Loaded resource={daily} what="the usage">
              {(usage) => <Chart usage={usage} />}
            </Loaded>
          </section>
          <div class="pair">
            <Breakdown by="person" heading="Person" name={(use) => use.user} />
            <Breakdown
              by="workspace"
              heading="Workspace"
              name={(use) => use.workspace_name ?? "Outside any"}
            />
          </div>
        </>
      )}
    </Loaded>
  );
}
