/* What several commands print. */
#pragma once

#include "cli/terminal.h"

/* For CallHooks.on_slow. It speaks only to a terminal. */
void print_preparing(void);

void print_files(const json_t *files);

/* "Draft: ...", and its files. */
void print_draft(const json_t *status);

/* Says so if the sandbox has an agent's work that the draft has not. */
void print_missing_work(FILE *out, const json_t *status);

/* From anything that has `left_out`. */
void print_left_out(FILE *out, const json_t *report);

void print_host_warning(FILE *out, const json_t *files);

/* A refusal or a limit that was reached, on stderr. Other events print nothing. */
void print_remark(const json_t *event);
/* For CallHooks.on_event. It does that only for a place in the queue, and for a slow start. */
bool print_if_delayed(void *data, const json_t *event, GError **error);
/* A sandbox's output, made harmless, on stderr. */
void print_progress(const char *bytes, size_t size);

/* As in 5m or 3d. Both of these are freed with g_free(). */
char *age_of(const char *timestamp);
/* A list of strings, with commas. */
char *joined(const json_t *list);
