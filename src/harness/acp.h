/* The Agent Client Protocol, version 1, with one session in each process. OpenCode's plugin
 * extends it: the notice `_paddock/retry`, and in `_meta` a request's `afterCall` and a reply's
 * `denial`. */
#pragma once

#include "harness/harness.h"

void *acp_open(const Harness *harness, const AgentOptions *options);
void acp_close(void *state);
void acp_prompt(void *state, const Prompt *prompt, Exchange *exchange);
void acp_answer(void *state, const Answer *answer, Exchange *exchange);
void acp_interrupt(void *state, Exchange *exchange);
void acp_receive(void *state, const json_t *line, Exchange *exchange);

#define ACP_PROTOCOL                                                                               \
    .close = acp_close, .prompt = acp_prompt, .answer = acp_answer, .interrupt = acp_interrupt,    \
    .receive = acp_receive
