/* An ACP agent's texts, tool calls and forms, in our terms. */
#pragma once

#include "harness/items.h"

typedef struct {
    Items *items;
    json_t *calls; /* By id, until it ends: {tool, input}, as far as the updates have told. */
} AcpItems;

/* For each session/update. */
void acp_items_update(AcpItems *acp, const json_t *update, Exchange *exchange);
/* Shows a call that has not yet begun. Returns its {tool, input}, to release. */
json_t *acp_items_show_call(AcpItems *acp, const json_t *call, Exchange *exchange);
void acp_items_close_texts(AcpItems *acp, Exchange *exchange);

/* An elicitation has one question for each field of its form. */
json_t *acp_form_questions(const json_t *params);
json_t *acp_form_content(const json_t *params, const Answer *answer);
