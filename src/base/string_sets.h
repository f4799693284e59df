/* Lists and sets of owned strings. */
#pragma once

#include <glib.h>

#define STRV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Frees what was there, and stores a copy. */
static inline void string_replace(char **place, const char *text)
{
    g_autofree char *old = *place;
    *place = g_strdup(text);
}

static inline GPtrArray *string_list_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

/* Has a secret key, so that a sandbox cannot choose names that collide and make a table slow. The
 * order of a table thus differs in each process: sort what is shown, stored or compared. */
guint string_hash(const void *text);

static inline GHashTable *string_set_new(void)
{
    return g_hash_table_new_full(string_hash, g_str_equal, g_free, NULL);
}

static inline GHashTable *string_map_new(void)
{
    return g_hash_table_new_full(string_hash, g_str_equal, g_free, g_free);
}

/* These go by the keys of any table of strings. */
void string_set_add_all(GHashTable *set, GHashTable *others);
void string_set_keep_only(GHashTable *set, GHashTable *wanted);

/* The keys, copied, in byte order: a folder before what it holds. */
GPtrArray *string_set_sorted(GHashTable *set);

/* "a, b and 3 more", for a message. */
char *string_list_summary(const GPtrArray *list, guint most);

/* Appends `text` and its NUL, as git's -z options read it. */
void string_append_record(GString *records, const char *text);

/* Steps through such records: for (gsize at = 0; (text = string_next_record(records, &at));) */
const char *string_next_record(const GString *records, gsize *at);
