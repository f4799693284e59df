/* What a sandbox may use, and the way that people write it. */
#pragma once

#include <stdbool.h>

#include "base/json.h"

typedef struct {
    double cpus;
    guint64 memory, disk;
    guint processes;
} Limits;

#define CPUS_LEAST 0.01
#define CPUS_MOST 4096
#define SIZE_LEAST ((guint64)16 << 20)
#define SIZE_MOST ((guint64)1 << 60)

/* As in 512M, 1.5 GiB or 2g. Every unit is a power of 1024, and a bare number is bytes. */
bool size_parse(const char *text, guint64 *ret);
/* As in 512M or 1.5G. Free with g_free(). */
char *size_text(guint64 size);
/* From the `limits` of a workspace's status to a line for people. */
char *limits_text(const json_t *limits);
