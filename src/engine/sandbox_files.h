/* One file or folder of a running sandbox, by its absolute path inside. */
#pragma once

#include "engine/caller.h"
#include "sandbox/sandbox.h"

#define FOLDER_ENTRIES_MAX 10000

/* With any folders that it lacks. One that is replaced keeps its permissions. */
bool sandbox_write_file(Sandbox *sandbox, const char *path, const void *bytes, size_t size,
                        const Wait *wait, GError **error);

/* As the caller's one stream. Returns {size}. */
json_t *sandbox_send_file(Sandbox *sandbox, const char *path, const Caller *caller, GError **error);

/* {entries: [{name, type, size, mode, modified_at}], truncated}, by name. */
json_t *sandbox_list_folder(Sandbox *sandbox, const char *path, const Wait *wait, GError **error);
