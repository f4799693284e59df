#include "engine/journal.h"

#include <unistd.h>

#include "base/limits.h"
#include "base/string_sets.h"

struct Journal {
    Store *store;
    char *workspace_id;
    pthread_mutex_t lock; /* Guards all below, and the readers. */
    GPtrArray *readers;
    GHashTable *repeats; /* By text. */
    guint entries;
    bool has_overflowed;
};

Journal *journal_new(Store *store, const char *workspace_id)
{
    Journal *journal = g_atomic_rc_box_new0(Journal);
    journal->store = store;
    journal->workspace_id = g_strdup(workspace_id);
    journal->readers = g_ptr_array_new();
    journal->repeats = string_set_new();
    return journal;
}

static void journal_clear(void *data)
{
    Journal *journal = data;
    g_free(journal->workspace_id);
    g_ptr_array_unref(journal->readers);
    g_hash_table_unref(journal->repeats);
}

Journal *journal_ref(Journal *journal)
{
    return g_atomic_rc_box_acquire(journal);
}

void journal_unref(Journal *journal)
{
    if (journal)
        g_atomic_rc_box_release_full(journal, journal_clear);
}

static void append(const Journal *journal, json_t *message)
{
    events_append(journal->store, journal->workspace_id, EVENT_STATUS, journal->workspace_id,
                  message, NULL);
}

static void log_entry(Journal *journal, const char *text, const json_t *message)
{
    guint repeats = GPOINTER_TO_UINT(g_hash_table_lookup(journal->repeats, text));
    if (repeats < JOURNAL_REPEATS_MAX && journal->entries < JOURNAL_ENTRIES_MAX) {
        journal->entries++;
        g_hash_table_replace(journal->repeats, g_strdup(text), GUINT_TO_POINTER(repeats + 1));
        append(journal, json_deep_copy(message));
    } else if (!journal->has_overflowed) {
        journal->has_overflowed = true;
        append(journal, event_status_message(
                            "notice", json_pack("{ss}", "text",
                                                "This sandbox is refused so often that not every "
                                                "refusal is logged from here on.")));
    }
}

void journal_add(Journal *journal, const char *kind, json_t *details)
{
    g_autoptr(json_t) message = event_status_message(kind, details);
    const char *text = json_get_string(details, "text");
    LOCKED(&journal->lock);
    if (journal->workspace_id)
        log_entry(journal, text, message);
    for (guint i = 0; i < journal->readers->len; i++) {
        JournalReader *reader = journal->readers->pdata[i];
        if (g_hash_table_size(reader->told) >= JOURNAL_TOLD_MAX ||
            !g_hash_table_add(reader->told, g_strdup(text)))
            continue;
        const char *owner = journal->workspace_id ? journal->workspace_id : "";
        json_array_append_new(reader->unread,
                              event_new(EVENT_STATUS, owner, json_deep_copy(message)));
        flag_raise(reader->flag);
    }
}

void journal_add_limit(Journal *journal, const char *limit, guint64 bytes)
{
    static const char *const words[][3] = {
        {"memory", "Out of memory: a process was killed", "--memory raises it"},
        {"disk", "Out of disk: the sandbox's processes were ended",
         "remove files inside, or start with more --disk"},
        {"output", "Too much output: the command was ended", "--max-output raises it"},
    };
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(words) && !g_str_equal(words[i][0], limit))
        i++;
    g_autofree char *size = size_text(bytes);
    g_autofree char *text =
        g_strdup_printf("%s. The limit is %s; %s.", words[i][1], size, words[i][2]);
    journal_add(journal, "limit.reached",
                json_pack("{ss sI ss}", "limit", limit, "value", (json_int_t)bytes, "text", text));
}

JournalReader *journal_read(Journal *journal)
{
    JournalReader *reader = g_new(JournalReader, 1);
    *reader = (JournalReader){journal, flag_new(), json_array(), string_set_new()};
    LOCKED(&journal->lock);
    g_ptr_array_add(journal->readers, reader);
    return reader;
}

json_t *journal_take(JournalReader *reader)
{
    LOCKED(&reader->journal->lock);
    json_t *events = reader->unread;
    reader->unread = json_array();
    flag_lower(reader->flag);
    return events;
}

void journal_reader_free(JournalReader *reader)
{
    LOCKED(&reader->journal->lock);
    g_ptr_array_remove(reader->journal->readers, reader);
    close(reader->flag);
    json_decref(reader->unread);
    g_hash_table_unref(reader->told);
    g_free(reader);
}
