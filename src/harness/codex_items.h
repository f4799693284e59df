/* Codex's items, as item events. */
#pragma once

#include "harness/items.h"

void codex_item_started(Items *items, const json_t *item, Exchange *exchange);
/* Of a sub-agent's items, only the calls are shown. */
void codex_item_completed(Items *items, const json_t *item, bool is_ours, Exchange *exchange);

/* A call that its hook blocks never becomes an item, so this stands in for one. */
void codex_hook_completed(Items *items, const json_t *run, Exchange *exchange);

/* The arguments of a call, or of a request to approve a command. */
json_t *codex_command_input(const json_t *item);
/* What a person who is asked about a fileChange must see: all its files, and all its lines. */
json_t *codex_change_request(const json_t *item);
