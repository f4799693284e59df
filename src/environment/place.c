#include "environment/place.h"

#include "base/text.h"

#include <string.h>

/* ProjectFiles cuts a file at this size. */
#define FILE_SIZE_MAX (1 << 20)
/* What a hostile project can make a reading hold. A file beyond it counts as unreadable. */
#define READING_SIZE_MAX (64 << 20)

struct Reading {
    const ProjectFiles *files;
    GHashTable *texts; /* By path. NULL for one that cannot be read. */
    size_t size_read;
    GPtrArray *memory; /* To be freed. */
    json_t *parsed;    /* By path. */
};

Reading *reading_new(const ProjectFiles *files)
{
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){files, string_map_new(), 0, string_list_new(), json_object()};
    return reading;
}

void reading_free(Reading *reading)
{
    g_hash_table_unref(reading->texts);
    g_ptr_array_unref(reading->memory);
    json_decref(reading->parsed);
    g_free(reading);
}

static void *keep(Place place, void *memory)
{
    g_ptr_array_add(place.reading->memory, memory);
    return memory;
}

static const char *const *keep_list(Place place, GPtrArray *list)
{
    g_ptr_array_add(list, NULL);
    return keep(place, g_ptr_array_free(list, FALSE));
}

const char *place_format(Place place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep(place, text);
}

const char *place_quote(Place place, const char *text)
{
    if (*text == '-')
        text = place_format(place, "./%s", text);
    return text_has(text, "\\A[\\w./@+-]+\\z") ? text : keep(place, g_shell_quote(text));
}

const char *place_path(Place place, const char *name)
{
    /* A stand-in for the top, since .. would stop unnoticed at the root. */
    static const char top[] = "/\x01/";
    g_autofree char *whole = g_strconcat(top, place.folder, "/", name, NULL);
    const char *plain = keep(place, g_canonicalize_filename(whole, "/"));
    if (*name == '/' || strncmp(plain, top, 2) != 0)
        return NULL;
    return g_str_has_prefix(plain, top) ? plain + strlen(top) : "";
}

/* What follows `folder` in `path`, or NULL if it is not at or below it. */
static const char *below(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    if (strncmp(path, folder, length) != 0 || (length && path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

const char *place_way(Place from, Place to)
{
    GString *way = g_string_new(NULL);
    while (!below(from.folder, to.folder) && place_go_up(&from))
        g_string_append(way, "../");
    g_string_append(way, below(from.folder, to.folder));
    if (g_str_has_suffix(way->str, "/"))
        g_string_truncate(way, way->len - 1);
    return keep(from, g_string_free(way->len ? way : g_string_append_c(way, '.'), FALSE));
}

Place place_of(Place any, const char *path)
{
    const char *slash = strrchr(path, '/');
    return (Place){any.reading, slash ? keep(any, g_strndup(path, (size_t)(slash - path))) : ""};
}

bool place_go_up(Place *place)
{
    bool is_top = !*place->folder;
    *place = place_of(*place, place->folder);
    return !is_top;
}

bool place_find_up(Place *place, const char *name)
{
    Place at = *place;
    while (!place_has(at, name))
        if (!place_go_up(&at))
            return false;
    *place = at;
    return true;
}

bool place_has(Place place, const char *name)
{
    const char *path = place_path(place, name);
    return path && g_hash_table_contains(place.reading->files->paths, path);
}

bool place_has_program(Place place, const char *name)
{
    return place.reading->files->has_program(place.reading->files->data, name);
}

const char *place_first(Place place, const char *const *names)
{
    while (*names && !place_has(place, *names))
        names++;
    return *names;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

const char *const *place_list(Place place, const char *regex)
{
    g_autoptr(GRegex) wanted = g_regex_new(regex, G_REGEX_RAW, 0, NULL);
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, place.reading->files->paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        const char *name = below(place.folder, path);
        if (name && !strstr(name, "node_modules/") && !strstr(name, "site-packages/") &&
            g_regex_match(wanted, name, 0, NULL))
            g_ptr_array_add(names, (char *)name);
    }
    g_ptr_array_sort(names, compare_texts);
    return keep_list(place, names);
}

static char *read_text(Reading *reading, const char *path)
{
    if (reading->size_read > READING_SIZE_MAX)
        return NULL;
    g_autoptr(GString) text = reading->files->read(reading->files->data, path);
    reading->size_read += text ? text->len : 0;
    if (!text || text->len >= FILE_SIZE_MAX || strlen(text->str) != text->len)
        return NULL;
    size_t skip = text_mark_size(text->str);
    /* A blank line more does no harm, and $ then matches in a file from Windows. */
    return g_strdelimit(g_strdup(text->str + skip), "\r", '\n');
}

const char *place_text(Place place, const char *name)
{
    if (!place_has(place, name))
        return NULL;
    const char *path = place_path(place, name);
    if (!g_hash_table_contains(place.reading->texts, path))
        g_hash_table_insert(place.reading->texts, g_strdup(path), read_text(place.reading, path));
    return g_hash_table_lookup(place.reading->texts, path);
}

const json_t *place_json(Place place, const char *name)
{
    const char *text = place_text(place, name), *path = place_path(place, name);
    if (text && !json_object_get(place.reading->parsed, path))
        json_object_set_new_nocheck(place.reading->parsed, path, json_loads(text, 0, NULL));
    return text ? json_object_get(place.reading->parsed, path) : NULL;
}

bool text_has(const char *text, const char *regex)
{
    return text && g_regex_match_simple(regex, text, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

const char *const *place_captures(Place place, const char *text, const char *regex)
{
    g_autoptr(GRegex) wanted = g_regex_new(regex, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    GPtrArray *found = g_ptr_array_new();
    for (g_regex_match(wanted, text ? text : "", 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(found, keep(place, g_match_info_fetch(match, 1)));
    return keep_list(place, found);
}

bool place_any_says(Place place, const char *const *names, const char *regex)
{
    while (*names && !place_says(place, *names, regex))
        names++;
    return *names != NULL;
}

bool place_any_may_say(Place place, const char *const *names, const char *regex)
{
    for (const char *const *name = names; *name; name++)
        if (place_has(place, *name) && !place_text(place, *name))
            return true;
    return place_any_says(place, names, regex);
}
