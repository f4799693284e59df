import type { VNode } from "preact";

import { credits } from "../lib/format";
import type { Usage } from "./credits";

const DAY_MS = 86_400_000;

function dayName(day: string): string {
  const format = { month: "short", day: "numeric", timeZone: "UTC" } as const;
  return new Date(day).toLocaleDateString(undefined, format);
}

/** The next of 1, 2, 5, 10 and so on. */
function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 5, 10].find((step) => step * unit >= value)!;
}

/** Credits for each day, in UTC. */
export function Chart({ usage: { since, until, rows } }: { usage: Usage }): VNode {
  const used = new Map(rows.map((row) => [row.day, row.credits]));
  const days: string[] = [];
  for (let time = Date.parse(since); time <= Date.parse(until); time += DAY_MS)
    days.push(new Date(time).toISOString().slice(0, 10));
  const top = roundUp(Math.max(...used.values(), 0.02));
  const total = rows.reduce((sum, row) => sum + row.credits, 0);
  const words = (day: string): string => `${dayName(day)}: ${credits(used.get(day) ?? 0)}`;
  return (
    <figure class="chart panel">
      <figcaption>
        <strong>{credits(total)}</strong> credits in all
      </figcaption>
      <div class="axis" aria-hidden>
        {[top, top / 2, 0].map((value) => (
          <span key={value}>{credits(value)}</span>
        ))}
      </div>
      <div
        class="bars"
        role="img"
        aria-label={`Credits for each day. ${[...used.keys()].map(words).join("; ")}`}
      >
        {days.map((day) => (
          <div key={day} title={words(day)}>
            {used.has(day) && <div style={{ height: `${(100 * used.get(day)!) / top}%` }} />}
          </div>
        ))}
      </div>
      <div class="days" aria-hidden>
        {[since, days[days.length >> 1]!, until].map((day) => (
          <span key={day}>{dayName(day)}</span>
        ))}
      </div>
    </figure>
  );
}
