import { UserPlus } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";

import { at, call } from "../api/client";
import { type Person, type Role, ROLES } from "../api/types";
import { moment } from "../lib/format";
import { useResource } from "../lib/hooks";
import { may, me } from "../lib/me";
import { Action, Input, Secret, Select } from "../ui/controls";
import { Ask } from "../ui/dialog";
import { Loaded } from "../ui/states";
import { type Column, Table } from "../ui/table";

type Invited = Person & { link?: string; expires_at?: string };

const POWERS: Record<Role, string> = {
  viewer: "Reads everything, and changes nothing",
  member: "Works with agents, approves and pushes",
  admin: "A member who manages people, hosts and budgets",
  owner: "An admin who manages admins and credits",
  operator: "Runs the server",
};

/** As the server decides it. Nobody changes their own place. */
function manages({ person_id, role }: Person): boolean {
  const own = me.value!;
  if (person_id === own.person_id || !may("admin")) return false;
  return ROLES.indexOf(role) < ROLES.indexOf(own.role) || (role === "owner" && own.role === role);
}

function RoleField({ initial }: { initial: Role }): VNode {
  const roles = ROLES.filter((role) => role !== "operator" && may(role));
  return (
    <Select
      label="Role"
      name="role"
      initial={initial}
      options={roles.map((role) => [role, `${role}: ${POWERS[role].toLowerCase()}`])}
    />
  );
}

export function Members(): VNode {
  const people = useResource<Person[]>("/users");
  const [invited, setInvited] = useState<Invited>();

  async function change(method: string, path: string, body?: object): Promise<void> {
    setInvited(await call<Invited>(method, path, body));
    people.reload();
  }

  const actions = ({ user, role, joined }: Person): VNode => (
    <div class="row">
      {!joined && (
        <Action class="small" run={() => change("POST", "/links", { user })}>
          New invitation
        </Action>
      )}
      <Ask
        button="Change role"
        class="small"
        label={`Change role of ${user}`}
        title={`Change the role of ${user}`}
        verb="Change"
        submit={(values) => change("PATCH", at`/users/${user}`, { role: values("role") })}
      >
        <RoleField initial={role} />
      </Ask>
      <Ask
        button="Remove"
        class="small"
        label={`Remove ${user}`}
        title={`Remove ${user}?`}
        verb="Remove"
        isDangerous
        submit={() => change("DELETE", at`/users/${user}`)}
      >
        <p>Their tokens end and their keys are deleted, at once. Their workspaces stay.</p>
      </Ask>
    </div>
  );
  const columns: Column<Person>[] = [
    {
      heading: "Person",
      cell: ({ user, person_id, joined }) => (
        <span>
          <strong>{user}</strong>{" "}
          <span class="quiet">
            {person_id === me.value!.person_id ? "you" : !joined && "invited"}
          </span>
        </span>
      ),
    },
    {
      heading: "Role",
      class: "wide",
      cell: ({ role }) => (
        <div class="two-lines">
          <span>{role}</span>
          <span>{POWERS[role]}</span>
        </div>
      ),
    },
    { heading: "Actions", class: "actions", cell: (each) => manages(each) && actions(each) },
  ];

  return (
    <>
      <div class="page-head">
        <p>A team’s people share its workspaces and projects.</p>
        {may("admin") && (
          <Ask
            button={
              <>
                <UserPlus /> Invite
              </>
            }
            class="primary"
            title="Invite a person"
            verb="Make the invitation"
            submit={(get) => change("POST", "/users", { user: get("user"), role: get("role") })}
          >
            <Input label="Name or email address" name="user" required />
            <RoleField initial="member" />
          </Ask>
        )}
      </div>
      {invited?.link && (
        <Secret value={invited.link}>
          Send this to {invited.user} yourself. It works once, until {moment(invited.expires_at!)}.
        </Secret>
      )}
      <Loaded resource={people} what="the members">
        {(rows) => (
          <Table label="Members" columns={columns} rows={rows} keyOf={(each) => each.user} />
        )}
      </Loaded>
    </>
  );
}
