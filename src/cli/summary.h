/* Drafts and their files, in words. */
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
