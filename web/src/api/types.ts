// The API's shapes, as far as the app reads them. docs/operations.md and docs/events.md have all.

export const ROLES = ["viewer", "member", "admin", "owner", "operator"] as const;
export type Role = (typeof ROLES)[number];

export interface Person {
  person_id: string;
  user: string;
  role: Role;
  team: string;
  joined: boolean;
}

/** A path or an argument that need not be UTF-8. */
export type Bytes = string | { base64: string };

export type Result = "passed" | "failed" | "inconclusive" | "stale";

interface Question {
  question: string;
  options?: { label: string; description?: string }[];
}

export interface Request {
  request_id: string;
  tool_name?: string;
  tool_input?: unknown;
  summary?: string;
  questions?: Question[];
}

export interface Waiting extends Request {
  type: "permission" | "question" | "extension";
  session_id: string;
  /** Set if it is not the agent that asks. */
  asked_by?: string;
  answers?: string[];
  budget_usd?: number;
  spent_usd?: number;
}

export interface Summary {
  workspace_id: string;
  workspace_name: string;
  state: "starting" | "active" | "paused" | "error" | "dying" | "ended" | "dead";
  error_message: string | null;
  title: string | null;
  created_by: string | null;
  last_active: string;
  last_event: number;
  agent: string | null;
  harness: string;
  project_id: string | null;
  remote: string;
  folder: string | null;
  uploaded: boolean;
  branch: string;
  push_branch: string | null;
  working: boolean;
  checking: boolean;
  awaits_approval: boolean;
  waiting: Waiting[];
  queue: { position: number; text: string } | null;
  draft_state: "empty" | "pending" | "applied" | "pushed";
  check_result: Result | null;
  total_cost_usd: number;
}

export interface Change {
  path: string;
  path_bytes?: Bytes;
  status: "added" | "modified" | "deleted" | "renamed";
  runs_on_host?: boolean;
}

export interface Environment {
  id: string;
  folder?: string;
  setup?: string[];
  checks: string[];
  inputs?: string[];
  hosts?: string[];
  variables?: string[];
  timeout?: number;
  services?: { name: string; command: string; ready: string }[];
  reasons?: Record<string, string>;
  approved_by_user?: string;
}

export interface Step {
  role: string;
  command: string;
  exit_status: number;
  duration_ms: number;
  output: string;
}

export interface Check {
  check_id: string;
  result: Result;
  tree: string;
  duration_ms: number | null;
  environment: Environment;
  obstacle: { cause: string; text: string } | null;
  steps: Step[];
  decisive_files: { path: string; status: string; why: string }[];
  decisive_count: number;
}

interface Session {
  session_id: string;
  harness: string;
  model: string | null;
  title: string | null;
  turns: number;
  running: boolean;
}

export interface Status extends Summary {
  draft: { tree: string | null; base_tree: string | null; files: Change[] };
  conflicts: Bytes[];
  unkept_turn: boolean;
  has_shell: boolean;
  check: Check | null;
  require_check: boolean;
  environment: { approved: Environment | null; proposed: Environment | null };
  sessions: Session[];
  turns: { turn_number: number; draft_tree: string | null; undone: boolean }[];
  budget_usd: number | null;
  network: { allow: string[]; no_network: boolean };
}

export interface Project {
  project_id: string;
  name: string;
  remote: string;
  default_branch: string;
  upload_tree: string | null;
  updated_at: string;
  workspace_settings: { default_harness: string };
}

export interface Harness {
  name: string;
  installed: boolean;
  default: boolean;
}

export interface LeftOut {
  path: string;
  reason: string;
}

export interface Attachment {
  filename: string;
  mime_type: string;
  data_b64: string;
}

/** All the fields that any kind of event has there. The kind says which are present. */
export interface Metadata extends Partial<Request> {
  kind?: string;
  text?: string;
  user?: string;
  message_id?: string;
  prompt?: string;
  harness?: string;
  turn_number?: number;
  repair_round?: number;
  attachments?: { filename: string }[];
  behavior?: "allow" | "deny" | "withdrawn";
  answers?: string[];
  stopped?: boolean;
  usage?: { cost_usd: number };
  error?: string;
  command_id?: string;
  argv?: Bytes[];
  role?: string | null;
  exit_status?: number | null;
  timed_out?: boolean;
  limit?: string | null;
  duration_ms?: number;
  stdout?: string;
  stderr?: string;
  environment?: Environment | Status["environment"];
  check_id?: string;
  check?: Check;
  tree?: string;
  previous_tree?: string;
  passed?: boolean;
  steps?: Step[];
  host?: string;
  port?: number | null;
  allow?: string | null;
  kept?: number;
  dropped?: number;
  left_out?: LeftOut[];
  preview_id?: string;
  command?: string;
  expires_at?: string | null;
  unsent?: boolean;
  from?: string;
  is_whole?: boolean;
  changed?: Summary[];
  removed?: string[];
}

export interface LogEvent {
  type: string;
  timestamp: string;
  message: {
    sequence?: number;
    session_id: string;
    item_id?: string;
    item_kind?: string;
    item_status?: string;
    tool_kind?: string;
    delta?: string;
    duration_ms?: number;
    error_message?: string;
    content?: { text?: string; tool_name?: string; tool_input?: string }[];
    metadata?: Metadata;
  };
}
