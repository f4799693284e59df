import { Lock } from "lucide-preact";
import type { VNode } from "preact";

import type { Role } from "../api/types";
import { useTitle } from "../lib/hooks";
import { may, me } from "../lib/me";
import { Tabs } from "../ui/controls";
import { Empty } from "../ui/states";
import { Audit } from "./audit";
import { Credits } from "./credits";
import { Hosts } from "./hosts";
import { Keys } from "./keys";
import { Members } from "./members";
import { Tokens } from "./tokens";

const VIEWS: [name: string, title: string, least: Role, () => VNode][] = [
  ["", "Members", "viewer", Members],
  ["tokens", "Tokens", "viewer", Tokens],
  ["keys", "Keys", "viewer", Keys],
  ["hosts", "Hosts", "viewer", Hosts],
  ["credits", "Credits", "viewer", Credits],
  ["audit", "Audit", "admin", Audit],
];

export function Team({ view }: { view: string }): VNode {
  const [, title, least, View] = VIEWS.find(([name]) => name === view)!;
  useTitle(title);
  const tabs = VIEWS.filter(([, , role]) => may(role)).map(([name, text]) => ({
    name,
    text,
    href: `/team${name && "/"}${name}`,
  }));
  return (
    <div class="page stack">
      <h1>
        Team <span class="quiet">{me.value!.team}</span>
      </h1>
      <Tabs label="Views of the team" current={view} tabs={tabs} />
      {may(least) ? (
        <View />
      ) : (
        <Empty icon={Lock} title="This is for owners and admins">
          Ask one of <a href="/team">them</a> for what you need.
        </Empty>
      )}
    </div>
  );
}
