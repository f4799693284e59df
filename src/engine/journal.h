/* What happens to a sandbox that nobody asked for: refusals, blocks, and limits that are reached.
 * Each is an event in its workspace's log, and goes to whoever is running a command there. */
#pragma once

#include "base/threads.h"
#include "store/events.h"

/* For each start of a sandbox. Beyond these the log says so once, and readers are still told. */
#define JOURNAL_REPEATS_MAX 50
#define JOURNAL_ENTRIES_MAX 5000
/* A reader is told each thing once, and no more things than this. */
#define JOURNAL_TOLD_MAX 100

typedef struct Journal Journal;

/* `workspace_id` is NULL for a throw-away. */
Journal *journal_new(Store *store, const char *workspace_id);
Journal *journal_ref(Journal *journal);
void journal_unref(Journal *journal);
/* Takes `details`, which have a `text` for people. */
void journal_add(Journal *journal, const char *kind, json_t *details);

/* `limit` is "memory", "disk" or "output". */
void journal_add_limit(Journal *journal, const char *limit, guint64 bytes);

typedef struct {
    Journal *journal;
    int flag; /* Raised while there is something to take. */
    json_t *unread;
    GHashTable *told;
} JournalReader;

JournalReader *journal_read(Journal *journal);
/* An array of events. */
json_t *journal_take(JournalReader *reader);
void journal_reader_free(JournalReader *reader);
