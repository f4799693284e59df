/* Which sandboxes a list is to have, as its query says. */
#pragma once

#include "base/json.h"

typedef struct {
    char **states;
    json_t *metadata;
    const char *template;
    GDateTime *started_after;
    bool is_oldest_first;
    guint64 limit;
    char *after; /* The place of the last that an earlier page had. */
} Filter;

void filter_clear(Filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

/* `query` is the target's, and is borrowed. After a failure the filter must still be cleared. */
bool filter_read(Filter *filter, const char *target, const json_t *query, GError **error);
/* The older route has only those that run, and no pages. */
bool filter_read_older(Filter *filter, const json_t *query, GError **error);

/* `sandbox` is from sandboxes_describe(). */
bool filter_passes(const Filter *filter, const json_t *sandbox);
/* Places sort as the sandboxes began, so a page goes on rightly whatever has ended since. */
char *filter_place_of(const json_t *sandbox);
