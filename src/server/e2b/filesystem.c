#include "server/e2b/filesystem.h"

#include "sandbox/entries.h"
#include "server/e2b/fields.h"
#include "wire/tree.h"

/* On a watcher's id, if its changes are to have entries. Nothing else remembers that. */
#define WITH_ENTRIES "+entries"

static const struct {
    const char *ours, *theirs;
} words[] = {
    {"file", "FILE_TYPE_FILE"},         {"folder", "FILE_TYPE_DIRECTORY"},
    {"link", "FILE_TYPE_SYMLINK"},      {"other", "FILE_TYPE_UNSPECIFIED"},
    {"created", "EVENT_TYPE_CREATE"},   {"written", "EVENT_TYPE_WRITE"},
    {"removed", "EVENT_TYPE_REMOVE"},   {"renamed", "EVENT_TYPE_RENAME"},
    {"attributes", "EVENT_TYPE_CHMOD"},
};

static const char *their_word(const char *ours)
{
    size_t i = 0;
    while (i < G_N_ELEMENTS(words) - 1 && !g_str_equal(words[i].ours, ours))
        i++;
    return words[i].theirs;
}

static json_t *name_of_id(json_int_t id)
{
    return id == SANDBOX_UID ? json_string(SANDBOX_PLAIN_USER)
           : id              ? json_sprintf("%lld", id)
                             : json_string("root");
}

static json_t *spell_mode(const json_t *entry)
{
    char text[] = "-rwxrwxrwx";
    for (int bit = 0; bit < 9; bit++)
        if (!(json_get_integer(entry, "mode") & 0400 >> bit))
            text[1 + bit] = '-';
    if (json_has_string(entry, "type", "folder"))
        *text = 'd';
    if (json_has_string(entry, "type", "link"))
        *text = 'L';
    return json_string(text);
}

/* A link has the type of what it leads to, as older SDKs know no other way to list it. */
static json_t *describe_entry(const json_t *entry)
{
    const char *path = json_get_string(entry, "path"), *target = json_get_string(entry, "target");
    const char *type = json_get_string(entry, "target_type");
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *led_to = target ? g_canonicalize_filename(target, folder) : NULL;
    const char *time = json_get_string(entry, "modified_at");
    return json_pack("{ss ss ss so sI so so so so ss* sb}", "name", path_leaf(path), "path", path,
                     "type", their_word(type ? type : json_get_string(entry, "type")), "size",
                     json_sprintf("%lld", json_get_integer(entry, "size")), "mode",
                     json_get_integer(entry, "mode") & 0777, "permissions", spell_mode(entry),
                     "owner", name_of_id(json_get_integer(entry, "uid")), "group",
                     name_of_id(json_get_integer(entry, "gid")), "modifiedTime",
                     json_sprintf("%.*sZ", (int)strcspn(time, "+"), time), "symlinkTarget", led_to,
                     "isSymlink", target != NULL);
}

/* An empty path means the home folder, which nobody means to move or remove in that way. */
static json_t *path_in(const Inquiry *inquiry, const char *field, bool is_required, GError **error)
{
    const json_t *given = json_object_get(inquiry->body, field);
    if (!fields_check(inquiry->body, PARAMS({field, PARAM_TEXT}), error))
        return NULL;
    if (!is_required || json_string_length(given))
        return fields_path(given);
    fail(error, ERROR_INVALID, "\"%s\" is missing", field);
    return NULL;
}

/* Takes `path`, which is NULL after a failure, and `more`. */
static json_t *ask(Inquiry *inquiry, const char *operation, json_t *path, json_t *more,
                   GError **error)
{
    g_autoptr(json_t) params = more;
    return json_object_set_new(params, "path", path) == 0
               ? inquiry_ask(inquiry, operation, json_incref(params), error)
               : NULL;
}

static json_t *with_entry(const json_t *result)
{
    return result ? json_pack("{so}", "entry", describe_entry(json_object_get(result, "entry")))
                  : NULL;
}

json_t *filesystem_stat(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) found =
        ask(inquiry, "file.stat", path_in(inquiry, "path", false, error), json_object(), error);
    return with_entry(found);
}

json_t *filesystem_list(Inquiry *inquiry, GError **error)
{
    json_int_t depth = MAX(json_get_integer(inquiry->body, "depth"), 1);
    g_autoptr(json_t) found = ask(inquiry, "file.stat", path_in(inquiry, "path", false, error),
                                  json_pack("{sI}", "depth", depth), error);
    if (json_get_flag(found, "truncated"))
        fail(error, ERROR_TOO_LARGE,
             "a listing can have %d entries, with %zu MiB of paths. Ask for less depth",
             ENTRIES_MAX, ENTRY_NAMES_MAX >> 20);
    if (!found || json_get_flag(found, "truncated"))
        return NULL;
    const json_t *entries = json_object_get(found, "entries");
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(entries); i++)
        json_array_append_new(list, describe_entry(json_array_get(entries, i)));
    return json_pack("{so}", "entries", list);
}

json_t *filesystem_make_folder(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) result = ask(inquiry, "file.make_folder",
                                   path_in(inquiry, "path", false, error), json_object(), error);
    if (!result || json_get_flag(result, "made"))
        return with_entry(result);
    g_set_error(error, E2B_ERROR, E2B_EXISTS, "the folder is there already");
    return NULL;
}

json_t *filesystem_move(Inquiry *inquiry, GError **error)
{
    json_t *to = path_in(inquiry, "destination", true, error);
    g_autoptr(json_t) moved =
        to ? ask(inquiry, "file.move", path_in(inquiry, "source", true, error),
                 json_pack("{so}", "to", to), error)
           : NULL;
    return with_entry(moved);
}

json_t *filesystem_remove(Inquiry *inquiry, GError **error)
{
    return ask(inquiry, "file.remove", path_in(inquiry, "path", true, error), json_object(), error);
}

static json_t *describe_change(const json_t *change, bool has_entry)
{
    const json_t *entry = has_entry ? json_object_get(change, "entry") : NULL;
    return json_pack("{sO ss so*}", "name", json_object_get(change, "name"), "type",
                     their_word(json_get_string(change, "change")), "entry",
                     entry ? describe_entry(entry) : NULL);
}

static json_t *translate(const json_t *event, bool has_entry)
{
    if (json_has_string(event, "kind", "watch.joined"))
        return json_pack("{s{}}", "start");
    return json_has_string(event, "kind", "watch.change")
               ? json_pack("{so}", "filesystem", describe_change(event, has_entry))
               : NULL;
}

static json_t *translate_bare(const json_t *event)
{
    return translate(event, false);
}

static json_t *translate_with_entry(const json_t *event)
{
    return translate(event, true);
}

static json_t *start_watch(Inquiry *inquiry, GError **error)
{
    return ask(inquiry, "watch.start", path_in(inquiry, "path", false, error),
               json_pack("{sb}", "recursive", json_get_flag(inquiry->body, "recursive")), error);
}

json_t *filesystem_watch(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) watch = start_watch(inquiry, error);
    if (!watch)
        return NULL;
    g_autoptr(json_t) params =
        inquiry_about_sandbox(inquiry, json_pack("{sO}", "watch", json_object_get(watch, "id")));
    gint64 timeout_ms = inquiry_timeout_ms(inquiry);
    inquiry_keep_alive(inquiry, json_pack("{s{}}", "keepalive"));
    json_t *result = inquiry_stream(
        inquiry, "watch.follow", json_incref(params),
        json_get_flag(inquiry->body, "includeEntry") ? translate_with_entry : translate_bare,
        timeout_ms ? now_ms() + timeout_ms : NO_DEADLINE, error);
    json_decref(inquiry_call(inquiry, "watch.stop", json_incref(params), NULL));
    return result;
}

json_t *filesystem_create_watcher(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) watch = start_watch(inquiry, error);
    const char *suffix = json_get_flag(inquiry->body, "includeEntry") ? WITH_ENTRIES : "";
    return watch ? json_pack("{ss+}", "watcherId", json_get_string(watch, "id"), suffix) : NULL;
}

static json_t *ask_watcher(Inquiry *inquiry, const char *operation, GError **error)
{
    const char *id = json_get_string(inquiry->body, "watcherId");
    return fields_check(inquiry->body, PARAMS({"watcherId", PARAM_TEXT, true}), error)
               ? inquiry_ask(inquiry, operation, json_pack("{ss%}", "watch", id, strcspn(id, "+")),
                             error)
               : NULL;
}

json_t *filesystem_get_events(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) taken = ask_watcher(inquiry, "watch.take", error);
    const json_t *changes = json_object_get(taken, "events");
    json_int_t dropped = json_get_integer(taken, "dropped");
    if (dropped)
        fail(error, ERROR_TOO_LARGE, "%lld changes were lost, because they were taken too seldom",
             dropped + (json_int_t)json_array_size(changes));
    if (!taken || dropped)
        return NULL;
    bool has_entries = g_str_has_suffix(json_get_string(inquiry->body, "watcherId"), WITH_ENTRIES);
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(changes); i++)
        json_array_append_new(list, describe_change(json_array_get(changes, i), has_entries));
    return json_pack("{so}", "events", list);
}

json_t *filesystem_remove_watcher(Inquiry *inquiry, GError **error)
{
    return ask_watcher(inquiry, "watch.stop", error);
}
