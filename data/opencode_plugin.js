// Paddock's plugin for OpenCode. It puts each tool call to the security policy, and under ACP it
// carries what OpenCode does not: questions, retries, a sub-agent's requests for permission, and
// the reason for a denial.
import { execFile } from "node:child_process"
import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import { PassThrough } from "node:stream"

const GUEST = "/run/paddock/guest"
const HARMLESS = ["read", "grep", "glob", "list", "lsp", "skill", "task", "todowrite", "question"]
const speaksAcp = Boolean(process.env.PADDOCK_SPEAKS_ACP)
const asks = Boolean(process.env.PADDOCK_ASKS)
const longestCommand = 2 * Number(process.env.OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS)

// Anything short of the hook's consent blocks the call.
function judge(tool, args, cwd) {
  return new Promise((resolve, reject) => {
    const hook = execFile(GUEST, ["hook"], (failure, _, said) =>
      failure ? reject(new Error(said?.trim() || failure.message)) : resolve(),
    )
    hook.stdin.on("error", () => {})
    hook.stdin.end(JSON.stringify({ tool_name: tool, tool_input: args, cwd }))
  })
}

// These share OpenCode's own streams. It passes over a reply whose id it does not know.
const awaited = new Map()
let lastId = 0

function send(message) {
  process.stdout.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n")
}

function listen() {
  const input = new PassThrough()
  process.stdin.on("data", (chunk) => input.write(chunk))
  createInterface({ input }).on("line", (line) => {
    if (!line.startsWith('{"jsonrpc":"2.0","id":"paddock-')) return
    const { id, result } = JSON.parse(line)
    awaited.get(id)?.(result)
    awaited.delete(id)
  })
}

function request(method, params) {
  // No sooner: we are loaded before OpenCode listens, and would take its first lines.
  if (!lastId) listen()
  const id = `paddock-${++lastId}`
  send({ id, method, params })
  return new Promise((resolve) => awaited.set(id, resolve))
}

async function askPermission({ tool, sessionID, callID }, args) {
  const result = await request("session/request_permission", {
    sessionId: sessionID,
    toolCall: { toolCallId: callID, title: tool, rawInput: args },
    options: ["allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind })),
    _meta: { afterCall: callID },
  })
  if (result?.outcome?.optionId !== "allow_once")
    throw new Error(result?._meta?.denial ?? "The user did not allow this.")
}

async function askQuestions(client, { id, sessionID, questions, tool }) {
  const fields = questions.map(({ question, header, options }) => ({
    type: "string",
    title: header,
    description: question,
    oneOf: options.map(({ label, description }) => ({ const: label, title: label, description })),
  }))
  const result = await request("elicitation/create", {
    sessionId: sessionID,
    mode: "form",
    message: questions[0]?.question ?? "",
    requestedSchema: { type: "object", properties: { ...fields } },
    _meta: { afterCall: tool?.callID },
  })
  const answers = result?.content && questions.map((_, index) => [result.content[index]])
  await client._client.post({
    url: `/question/${id}/${answers ? "reply" : "reject"}`,
    body: answers && { answers },
    headers: { "Content-Type": "application/json" },
  })
}

// With the project's settings off, it would not look for the project's instructions or skills.
function addProjectFiles(config, directory, worktree) {
  const folders = [directory]
  while (![worktree, "/"].includes(folders[0])) folders.unshift(dirname(folders[0]))
  const found = (name) => folders.map((folder) => join(folder, name)).filter(existsSync)
  const rules = ["AGENTS.md", "CLAUDE.md"].map(found).find((paths) => paths.length) ?? []
  config.instructions = [...rules, ...(config.instructions ?? [])]
  const skills = [".opencode/skill", ".opencode/skills"].flatMap(found)
  config.skills = { ...config.skills, paths: [...(config.skills?.paths ?? []), ...skills] }
}

// It would download ripgrep, from a host that may be refused. Without two of its tools it searches
// with the shell, and what remains is to list a skill's files.
function doWithoutRipgrep(config) {
  Object.assign(config.permission, { grep: "deny", glob: "deny" })
  const folder = join(process.env.HOME, ".cache/opencode/bin")
  const script = "#!/bin/sh\nexec find . -name .git -prune -o -type f -print\n"
  mkdirSync(folder, { recursive: true })
  if (!existsSync(join(folder, "rg"))) writeFileSync(join(folder, "rg"), script, { mode: 0o755 })
}

export const Paddock = async ({ client, directory, worktree }) => ({
  async config(config) {
    addProjectFiles(config, directory, worktree)
    // Left to itself it asks about these three, and under ACP a sub-agent's request is lost.
    config.permission = { external_directory: "allow", doom_loop: "allow", read: "allow" }
    if (asks && !speaksAcp)
      for (const tool of ["bash", "edit", "webfetch", "paddock_*"]) config.permission[tool] = "ask"
    if (!Bun.which("rg")) doWithoutRipgrep(config)
  },

  async "tool.execute.before"(call, { args }) {
    await judge(call.tool.replace(/^paddock_/, "mcp__paddock__"), args, directory)
    if (call.tool === "bash" && args.timeout > longestCommand) args.timeout = longestCommand
    if (asks && speaksAcp && !HARMLESS.includes(call.tool)) await askPermission(call, args)
  },

  async event({ event: { type, properties } }) {
    if (!speaksAcp) return
    if (type === "question.asked") await askQuestions(client, properties)
    if (type === "session.status" && properties.status.type === "retry") {
      const { attempt, message, next } = properties.status
      const params = { attempt, error: message, retry_delay_ms: Math.max(0, next - Date.now()) }
      send({ method: "_paddock/retry", params })
    }
  },
})
