/* A conversation about a folder or a draft, on one stream, between a server and a client that do
 * not trust each other. A stream that breaks is ERROR_UNAVAILABLE. */
#pragma once

#include "base/json.h"
#include "wire/io.h"

#define COURIER_BYTES_MAX ((guint64)64 << 30)

typedef struct {
    int fd;
    const Wait *wait;
    guint64 received, limit; /* Bytes of files. */
} Courier;

/* It borrows both. */
Courier courier_of(int fd, const Wait *wait, guint64 limit);

/* A small object. Saying it frees it. */
bool courier_say(Courier *courier, json_t *message, GError **error);
json_t *courier_hear(Courier *courier, GError **error);

/* Lines, each of which ends in a newline. */
bool courier_send_lines(Courier *courier, const GString *lines, GError **error);
/* Each must begin with an object's id, and if `only_ids` have nothing else. */
GString *courier_receive_lines(Courier *courier, bool only_ids, GError **error);
/* Steps through such lines: for (gsize at = 0; (line = courier_next_line(lines, &at));
 * g_free(line)) */
char *courier_next_line(const GString *lines, gsize *at);

/* A NULL `path` sends an empty one. */
bool courier_send_file(Courier *courier, const char *path, GError **error);
/* `checksum`, which may be NULL, is given its content too. */
bool courier_receive_file(Courier *courier, const char *path, GChecksum *checksum, GError **error);

/* A member that must be an object's id or, unless it `is_required`, absent or null. */
bool courier_read_id(const json_t *message, const char *name, bool is_required, const char **ret,
                     GError **error);
