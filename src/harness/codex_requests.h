/* What Codex asks of a person, and their answers. */
#pragma once

#include "harness/items.h"
#include "harness/rpc.h"

/* From an MCP server, or Codex's own way to ask whether one may be called. */
#define CODEX_FORM "mcpServer/elicitation/request"
#define CODEX_QUESTION "item/tool/requestUserInput"
#define CODEX_COMMAND_APPROVAL "item/commandExecution/requestApproval"

/* Without `asks`, all but a question is accepted at once. `changes` has the fileChange items under
 * way, by id. */
void codex_ask(Rpc *rpc, const Items *items, const json_t *changes, const json_t *request,
               bool asks, Exchange *exchange);
/* Newer models ask in a message, and work on meanwhile. Its questions are held as a request is. */
void codex_ask_in_passing(Rpc *rpc, const json_t *asked, Exchange *exchange);

/* What of an answer no response has room for, or NULL. Free with g_free(). */
char *codex_answer_as_message(const json_t *request, const Answer *answer);
void codex_respond(const json_t *request, const Answer *answer, Exchange *exchange);
