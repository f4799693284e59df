/* Claude Code's content blocks and tool results, as item events. */
#pragma once

#include "harness/harness.h"

typedef struct ClaudeItems ClaudeItems;

ClaudeItems *claude_items_new(void);
void claude_items_free(ClaudeItems *claude);

/* The three kinds of line that carry content. */
void claude_items_stream_event(ClaudeItems *claude, const json_t *line, Exchange *exchange);
void claude_items_assistant(ClaudeItems *claude, const json_t *line, Exchange *exchange);
void claude_items_user(ClaudeItems *claude, const json_t *line, Exchange *exchange);

/* Completes, as failed, the items that a cut stream left open. */
void claude_items_abandon(ClaudeItems *claude, Exchange *exchange);
