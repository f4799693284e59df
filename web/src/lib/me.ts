import { signal } from "@preact/signals";

import { call } from "../api/client";
import { type Person, type Role, ROLES } from "../api/types";

/** Set before any view is shown. */
export const me = signal<Person>();

export async function refreshMe(): Promise<void> {
  const person = await call<Person>("GET", "/me");
  // Another tab has signed somebody else in, and nothing on this page is theirs.
  if (me.value && me.value.person_id !== person.person_id) location.reload();
  else me.value = person;
}

/** Only decides what is offered. The server decides what is done. */
export function may(least: Role): boolean {
  return ROLES.indexOf(me.value?.role ?? "viewer") >= ROLES.indexOf(least);
}
