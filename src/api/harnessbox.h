/* What HarnessBox's routes take beside Paddock's own parameters, and the adapters and handlers that
 * only HTTP has. docs/api.md says where the two systems differ. */
#pragma once

#include "api/call.h"
#include "api/params.h"

/* create_body.c */
extern const Param create_body[];
Handler adapt_create, adapt_legacy_create, adapt_origin;
/* HarnessBox has one provider, and its clients name that where they mean the usual. It is taken at
 * its word only where E2B is set up. */
const char *provider_meant(const Call *call, const char *name);

/* background.c */
Handler serve_create, serve_retry, serve_list, serve_get, serve_remove, serve_pause, serve_resume;
/* The team's rows, less those that were deleted but still hold work. */
GPtrArray *listed_workspaces(const Call *call, GError **error);
/* Adds the fields of HarnessBox's Workspace, and spells the rest as it does. */
void summary_adapt(json_t *summary, const Call *call, const WorkspaceRow *row);

/* conversations.c */
Handler adapt_prompt, serve_prompt;

/* history.c */
Handler adapt_history, serve_events;

/* projects.c */
extern const Param project_settings[];

/* offers.c */
Handler serve_harnesses;
