/* Operations' results, cut down to what a model needs and has room for. */
#pragma once

#include "server/mcp/tools.h"

/* In bytes: of a page, of a receipt, and of each list in an answer. */
#define ANSWER_MAX ((size_t)32 << 10)

Answering answer_workspaces, answer_status, answer_command, answer_file, answer_written;
Answering answer_folder, answer_kept, answer_dropped, answer_patch, answer_check, answer_proposal;

/* Up to `count` whole lines from line `first`, in ANSWER_MAX bytes, with U+FFFD for what is not
 * UTF-8. If that is not all of `content` exactly, a second text says so, and how to go on. */
json_t *answer_page(const GString *content, guint64 first, guint64 count);
