#include "base/string_sets.h"

#include <string.h>

void string_set_add_all(GHashTable *set, GHashTable *others)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, others);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);)
        g_hash_table_add(set, g_strdup(key));
}

static gboolean is_unwanted(void *key, void *value, void *wanted)
{
    return !g_hash_table_contains(wanted, key);
}

void string_set_keep_only(GHashTable *set, GHashTable *wanted)
{
    g_hash_table_foreach_remove(set, is_unwanted, wanted);
}

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *string_set_sorted(GHashTable *set)
{
    GPtrArray *list = string_list_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, set);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);)
        g_ptr_array_add(list, g_strdup(key));
    g_ptr_array_sort(list, compare);
    return list;
}

char *string_list_summary(const GPtrArray *list, guint most)
{
    GString *summary = g_string_new(NULL);
    for (guint i = 0; i < list->len && i < most; i++)
        g_string_append_printf(summary, "%s%s", i ? ", " : "", (const char *)list->pdata[i]);
    if (list->len > most)
        g_string_append_printf(summary, " and %u more", list->len - most);
    return g_string_free(summary, FALSE);
}

void string_append_record(GString *records, const char *text)
{
    g_string_append_len(records, text, (gssize)strlen(text) + 1);
}

const char *string_next_record(const GString *records, gsize *at)
{
    if (*at >= records->len)
        return NULL;
    const char *record = records->str + *at;
    *at += strlen(record) + 1;
    return record;
}
