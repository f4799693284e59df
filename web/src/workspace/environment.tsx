import { ShieldCheck } from "lucide-preact";
import type { VNode } from "preact";

import type { Environment } from "../api/types";
import { duration, sentence } from "../lib/format";
import { may } from "../lib/me";
import { Code } from "../ui/code";
import { Action, Field, Input, type Values } from "../ui/controls";
import { Ask } from "../ui/dialog";
import { Card } from "./card";
import { useWorkspace } from "./store";

/** All that an approval covers. */
export function EnvironmentFacts({ environment }: { environment: Environment }): VNode {
  const { folder, setup, services, checks, inputs, hosts, variables, timeout } = environment;
  const reasons = new Map(Object.entries(environment.reasons ?? {}));
  const commands = (list: string[] = []): VNode[] =>
    list.map((command, index) => (
      <div key={index}>
        <Code text={command} />
        {reasons.has(command) && <small>{sentence(reasons.get(command)!)}</small>}
      </div>
    ));
  const words = (list: string[] = []): VNode[] =>
    list.map((word, index) => <code key={index}>{word}</code>);
  const rows: [string, VNode[]][] = [
    ["Folder", words(folder ? [folder] : [])],
    ["Setup", commands(setup)],
    ["Inputs", words(inputs)],
    ...(services ?? []).map(({ name, command, ready }): [string, VNode[]] => [
      `Service ${name}`,
      commands([command, ready]),
    ]),
    ["Checks", commands(checks)],
    ["Hosts", words(hosts)],
    ["Variables", words(variables)],
    ["Time limit", words(timeout ? [duration(timeout * 1000)] : [])],
  ];
  return (
    <dl class="pairs">
      {rows.map(
        ([title, values]) =>
          values.length > 0 && (
            <div key={title}>
              <dt>{title}</dt>
              <dd>{values}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

const LISTS = [
  ["setup", "setup", "Setup commands"],
  ["check", "checks", "Check commands"],
  ["host", "hosts", "More hosts"],
  ["variable", "variables", "Variables, as NAME=VALUE"],
] as const;

/** Proposes one by hand. The services are carried over, and the inputs if the setup is the same. */
export function EditEnvironment({ from, button }: { from?: Environment; button: string }): VNode {
  const workspace = useWorkspace();

  function submit(values: Values): Promise<unknown> {
    const lists = LISTS.map(([name, member]): [string, string[] | undefined] => {
      const text = values(name)?.replaceAll("\r", "") ?? "";
      // A list that was not touched keeps its commands of several lines whole.
      if (text === from?.[member]?.join("\n")) return [name, from[member]];
      return [name, text.split("\n").flatMap((line) => line.trim() || [])];
    });
    const given = Object.fromEntries(lists.filter(([, list]) => list?.length));
    return workspace.act("PUT", "/environment", {
      ...given,
      input: given.setup === from?.setup && from?.inputs?.length ? from.inputs : undefined,
      services: from?.services,
      timeout: values("timeout") && Number(values("timeout")),
    });
  }

  return (
    <Ask button={button} title="Propose an environment" verb="Propose" submit={submit}>
      <p class="quiet">One to a line. Nothing runs until a person has approved it.</p>
      {LISTS.map(([name, member, label]) => (
        <Field key={name} label={label}>
          {(field) => (
            <textarea
              {...field}
              class="mono"
              name={name}
              rows={2}
              required={name === "check"}
              spellcheck={false}
              defaultValue={from?.[member]?.join("\n")}
            />
          )}
        </Field>
      ))}
      <Input
        label="Seconds for each check"
        name="timeout"
        kind="amount"
        placeholder="The usual"
        initial={from?.timeout?.toString()}
      />
    </Ask>
  );
}

export function ApprovalCard({ environment }: { environment: Environment }): VNode {
  const workspace = useWorkspace();
  const approve = (): Promise<unknown> =>
    workspace.act("POST", "/environment/approve", { id: environment.id });
  return (
    <Card
      icon={ShieldCheck}
      title="Approve the environment"
      isAsking
      actions={
        may("member") ? (
          <>
            <Action class="primary" run={approve}>
              Approve environment
            </Action>
            <EditEnvironment from={environment} button="Change…" />
          </>
        ) : (
          "A member can approve it."
        )
      }
    >
      <p>Every draft will have to pass these commands, in a clean sandbox.</p>
      <EnvironmentFacts environment={environment} />
    </Card>
  );
}

/** For a workspace with none, approved or proposed. */
export function NoEnvironmentCard(): VNode {
  const workspace = useWorkspace();
  return (
    <Card
      icon={ShieldCheck}
      title="Checks are off"
      actions={
        may("member") ? (
          <>
            <Action run={() => workspace.act("POST", "/environment/propose")}>
              Propose from the project’s files
            </Action>
            <EditEnvironment button="Write them…" />
          </>
        ) : (
          "A member can set them up."
        )
      }
    >
      <p>
        Nothing is proved until a person approves an environment: the commands that set this project
        up and test it.
      </p>
    </Card>
  );
}
