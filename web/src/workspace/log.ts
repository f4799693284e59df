// Folds a workspace's events into entries. It is given each event once, in order.
import type { Environment, LogEvent, Metadata, Request, Status } from "../api/types";
import { agentName, count, dollars, duration, spell } from "../lib/format";
import type * as E from "./entry-types";

type Handler = (log: Log, data: Metadata, event: LogEvent) => void;

export class Log {
  readonly entries: E.Entry[] = [];
  queued: E.Queued[] = [];
  /** The ids of the messages that the server is known to have. */
  readonly received = new Set<string>();
  /** By session. */
  readonly titles = new Map<string, string>();
  readonly harnesses = new Map<string, string>();
  /** The sessions whose turn has begun and not ended. */
  readonly working = new Set<string>();
  /** Since the latest message. A program tries again and again, and is told of once. */
  readonly refused = new Set<string>();
  /** The id of the workspace that this is a fork of. */
  parent?: string;
  /** What running turns have kept so far, which is told when they end. */
  unsaid?: E.Fresh<E.Kept>;
  last = 0;

  /** Where the entries are that a later event may change. */
  private readonly places = new Map<string, number>();
  private event!: LogEvent;

  take(event: LogEvent): void {
    const { sequence = 0, metadata = {} } = event.message;
    if (sequence <= this.last) return;
    this.last = sequence;
    this.event = event;
    const handler =
      event.type === "status" ? (KINDS.get(metadata.kind!) ?? tell) : TYPES.get(event.type);
    handler?.(this, metadata, event);
  }

  add(entry: E.Fresh, name?: string): void {
    if (name) this.places.set(name, this.entries.length);
    const { timestamp, message } = this.event;
    const key = Math.max(this.last, (this.entries.at(-1)?.key ?? 0) + 1e-3);
    this.entries.push({ ...entry, key, session: message.session_id, at: timestamp });
  }

  sayKept(): void {
    if (this.unsaid) this.add(this.unsaid);
    this.unsaid = undefined;
  }

  change<T extends E.Entry>(name: string, changes: (entry: T) => Partial<T>): void {
    const place = this.places.get(name);
    if (place === undefined) return;
    const entry = this.entries[place] as T;
    this.entries[place] = { ...entry, ...changes(entry) };
  }

  /** Makes the last change to an entry. */
  close<T extends E.Entry>(name: string, changes: (entry: T) => Partial<T>): void {
    this.change(name, changes);
    this.places.delete(name);
  }

  /** A turn that was cut short leaves its items and its questions open. */
  closeTurn(session: string): void {
    this.working.delete(session);
    this.sayKept();
    for (const name of this.places.keys())
      if (name.startsWith(`${session} `))
        this.close<E.Entry>(name, (entry) =>
          entry.type === "asked"
            ? { outcome: "withdrawn" }
            : entry.type === "tool"
              ? { state: "failed" }
              : { isOpen: false },
        );
  }
}

function itemName({ message }: LogEvent): string {
  return `${message.session_id} item ${message.item_id}`;
}

function tell(log: Log, { text }: Metadata): void {
  if (text) log.add({ type: "note", text });
}

const beginTurn: Handler = (log, data, { message }) => {
  const { session_id: session } = message;
  const text = message.content?.[0]?.text ?? "";
  if (data.message_id) log.received.add(data.message_id);
  log.queued = log.queued.filter((each) => each.id !== data.message_id);
  log.refused.clear();
  if (!log.titles.has(session)) log.titles.set(session, text.slice(0, 60));
  // An errand, such as /test, has no agent.
  if (data.harness) {
    log.harnesses.set(session, data.harness);
    log.working.add(session);
  }
  const attachments = data.attachments?.map((each) => each.filename) ?? [];
  log.add({ type: "message", text, user: data.user, attachments, repairRound: data.repair_round });
};

const endTurn: Handler = (log, data, { message }) => {
  log.closeTurn(message.session_id);
  if (message.error_message)
    log.add({ type: "note", text: message.error_message, isFailure: true });
  if (!data.turn_number && !data.stopped) return;
  const parts = [
    data.stopped ? "Stopped" : `Turn ${data.turn_number}`,
    message.duration_ms && duration(message.duration_ms),
    data.usage && dollars(data.usage.cost_usd),
  ];
  log.add({ type: "note", text: parts.filter(Boolean).join(" · ") });
};

const beginItem: Handler = (log, _, event) => {
  const { item_kind, tool_kind = "other", content } = event.message;
  const name = content?.[0]?.tool_name ?? "Tool";
  log.add(
    item_kind === "tool_call"
      ? { type: "tool", name, kind: tool_kind, summary: "", input: "", state: "running" }
      : { type: item_kind === "reasoning" ? "reasoning" : "reply", text: "", isOpen: true },
    itemName(event),
  );
};

const extendItem: Handler = (log, _, event) => {
  const { delta = "" } = event.message;
  log.change<E.Tool | E.Reply>(itemName(event), (entry) =>
    entry.type === "tool" ? { input: entry.input + delta } : { text: entry.text + delta },
  );
};

const endItem: Handler = (log, data, event) => {
  const { item_kind, item_status, content } = event.message;
  const name = itemName(event);
  if (item_kind === "tool_result")
    log.close<E.Tool>(name, (tool) => ({
      state: item_status === "failed" ? "failed" : "completed",
      output: content?.[0]?.text,
      command: tool.kind === "bash" ? content?.[0]?.tool_input : undefined,
      durationMs: Date.parse(event.timestamp) - Date.parse(tool.at),
    }));
  else if (item_kind === "tool_call")
    log.change<E.Tool>(name, () => ({ summary: data.summary ?? "", at: event.timestamp }));
  else log.close<E.Reply>(name, () => ({ isOpen: false }));
};

const ask: Handler = (log, data, { message }) =>
  log.add(
    { type: "asked", request: data as Request },
    `${message.session_id} request ${data.request_id}`,
  );

const resolve: Handler = (log, { request_id, behavior, answers }, { message }) =>
  log.close<E.Asked>(`${message.session_id} request ${request_id}`, () => ({
    outcome: behavior,
    answers,
  }));

const TYPES = new Map<string, Handler>([
  ["user.prompt", beginTurn],
  ["turn.ended", endTurn],
  ["item.started", beginItem],
  ["item.delta", extendItem],
  ["item.completed", endItem],
  ["permission.requested", ask],
  ["input.requested", ask],
  ["permission.resolved", resolve],
  ["api.retry", (log, data) => tell(log, { text: `The model is tried again: ${data.error}` })],
]);

const ROLES = new Map([
  ["setup", "Setup"],
  ["service", "Service"],
  ["check", "Check"],
  ["test", "Test"],
  ["preview", "Preview"],
]);

const beginCommand: Handler = (log, { command_id, argv, role, user }) =>
  log.add(
    { type: "command", line: spell(argv!), by: ROLES.get(role!) ?? user ?? "", isRunning: true },
    `command ${command_id}`,
  );

const endCommand: Handler = (log, data) =>
  log.close<E.Command>(`command ${data.command_id}`, () => ({
    isRunning: false,
    status: data.exit_status,
    trouble: data.timed_out ? "Timed out" : data.limit ? `Out of ${data.limit}` : undefined,
    output: [data.stdout, data.stderr].filter(Boolean).join("\n"),
    durationMs: data.duration_ms,
  }));

const showEnvironment: Handler = (log, data) => {
  const { approved, proposed } = data.environment as Status["environment"];
  const environment = proposed ?? approved;
  if (environment) log.add({ type: "environment", environment, wasAskedFor: true });
  else tell(log, { text: "There is no environment, and the project’s files suggest none." });
};

const refuse: Handler = (log, data) => {
  const host = [undefined, null, 80, 443].includes(data.port)
    ? data.host!
    : `${data.host}:${data.port}`;
  if (log.refused.has(host)) return;
  log.refused.add(host);
  log.add(data.allow ? { type: "refusal", host } : { type: "note", text: data.text! });
};

const changePreview: Handler = (log, { preview_id, kind, text, expires_at, error }) =>
  log.change<E.PreviewRun>(`preview ${preview_id}`, () => ({
    state: kind === "preview.ended" ? "ended" : "ready",
    expiresAt: expires_at,
    text: error ?? text,
  }));

const enqueue: Handler = (log, { message_id: id, prompt: text, user }, { message }) => {
  if (!id || !text) return;
  log.received.add(id);
  log.queued = [...log.queued, { id, session: message.session_id, text, user }];
};

const notice: Handler = (log, data) => {
  const dropped = log.queued.filter(({ id }) => data.unsent && id === (data.message_id ?? id));
  log.queued = log.queued.filter((each) => !dropped.includes(each));
  for (const message of dropped) log.add({ type: "unsent", message, why: data.text! });
  if (!dropped.length) tell(log, data);
};

const fork: Handler = (log, data) => {
  log.parent = data.from;
  tell(log, data);
};

const openInterface: Handler = (log, { harness = "", user = "Somebody" }, { message }) => {
  log.harnesses.set(message.session_id, harness);
  tell(log, { text: `${user} opened ${agentName(harness)} in a terminal.` });
};

/** The builtin agent keeps each edit as it makes it, and a turn's are told of as one. */
const keep: Handler = (log, { kept = 0, left_out = [], tree, previous_tree }) => {
  const earlier = log.unsaid;
  const changes = tree === previous_tree ? 0 : kept;
  log.unsaid = {
    type: "kept",
    count: earlier?.count && changes ? "several" : changes || (earlier?.count ?? 0),
    leftOut: [...(earlier?.leftOut ?? []), ...left_out],
  };
  if (!log.working.size) log.sayKept();
};

/** What the status shows for as long as it holds. */
const pass: Handler = () => {};

const KINDS = new Map<string, Handler>([
  ["notice", notice],
  ["sandbox.progress", notice],
  ["workspace.forked", fork],
  ["message.queued", enqueue],
  ["terminal.started", openInterface],
  ["command.started", beginCommand],
  ["command.ended", endCommand],
  [
    "environment.proposed",
    (log, data) => log.add({ type: "environment", environment: data.environment as Environment }),
  ],
  ["environment.shown", showEnvironment],
  [
    "check.started",
    (log, { check_id: id = "", tree = "" }) => log.add({ type: "check", id, tree }, `check ${id}`),
  ],
  [
    "check.ended",
    (log, { check }) =>
      log.close<E.CheckRun>(`check ${check!.check_id}`, () => ({
        record: check,
        endedAt: log.last,
      })),
  ],
  [
    "test.ended",
    (log, data) => log.add({ type: "test", passed: data.passed!, steps: data.steps! }),
  ],
  [
    "repair.asked",
    (log, data) => log.add({ type: "doubt", checkId: data.check_id!, text: data.text! }),
  ],
  ["network.refused", refuse],
  ["network.allowed", (log, data) => tell(log, { text: `${data.host} is now allowed.` })],
  [
    "preview.started",
    (log, { preview_id, user = "", command = "", text = "" }) =>
      log.add({ type: "preview", user, command, text, state: "starting" }, `preview ${preview_id}`),
  ],
  ["preview.ready", changePreview],
  ["preview.ended", changePreview],
  ["preview.updated", pass],
  ["draft.kept", keep],
  [
    "draft.dropped",
    (log, data) => tell(log, { text: `${count(data.dropped!, "change")} dropped from the draft.` }),
  ],
  ["draft.applied", (log) => tell(log, { text: "The draft was applied to its folder." })],
  ["draft.undone", (log, data) => tell(log, { text: `Turn ${data.turn_number} was undone.` })],
  [
    "capture",
    (log, { left_out = [] }) =>
      left_out.length &&
      tell(log, {
        text: `Not copied in: ${left_out.map((each) => `${each.path} (${each.reason})`).join(", ")}.`,
      }),
  ],
  ["room.queued", pass],
  ["budget.waiting", pass],
]);
