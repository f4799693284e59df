/* An ACP agent's texts and tool calls, as item events. */
#pragma once

#include "harness/items.h"

typedef struct {
    Items *items;
    /* By id, until it ends: what the updates have told, and from that {tool, input}. */
    json_t *calls;
} AcpItems;

/* For each session/update. */
void acp_items_update(AcpItems *acp, const json_t *update, Exchange *exchange);
/* Shows a call that has not yet begun. Returns its {tool, input}, to release. */
json_t *acp_items_show_call(AcpItems *acp, const json_t *update, Exchange *exchange);
/* The same, without showing it. */
json_t *acp_call_of(const json_t *update);
void acp_items_close_texts(AcpItems *acp, Exchange *exchange);
