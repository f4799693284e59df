import type { ComponentChildren, VNode } from "preact";

export interface Column<Row> {
  heading: string;
  cell: (row: Row) => ComponentChildren;
  /** `actions` hides the heading from sight. */
  class?: "number" | "actions" | "wide";
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row) => string | number;
  /** What to say if there can be no rows. */
  empty?: ComponentChildren;
}

/** On a narrow screen each row becomes a card, where `data-heading` labels its cells. */
export function Table<Row>({ label, columns, rows, keyOf, empty }: TableProps<Row>): VNode {
  if (!rows.length) return <p class="panel quiet">{empty}</p>;
  return (
    <table class="table" aria-label={label}>
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column.heading} class={column.class} scope="col">
              <span class={column.class === "actions" ? "unseen" : ""}>{column.heading}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>
            {columns.map((column) => (
              <td key={column.heading} class={column.class} data-heading={column.heading}>
                {column.cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
