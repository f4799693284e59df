#include "environment/proposal.h"

#include "base/json_pick.h"
#include "environment/detect.h"
#include "environment/members.h"
#include "environment/project_file.h"
#include "environment/spellings.h"

static bool has_any(const json_t *members, const char *name)
{
    return json_array_size(json_object_get(members, name)) > 0;
}

static json_t *complete(const json_t *given, const char *source, Reading *reading, GError **error)
{
    g_autoptr(json_t) environment = environment_new(given, source, error);
    if (!environment || has_any(environment, "inputs"))
        return g_steal_pointer(&environment);
    json_object_set_new(environment, "inputs", spellings_inputs(reading, environment));
    return environment_new(environment, source, error);
}

json_t *environment_complete(const json_t *given, const char *source, const ProjectFiles *files,
                             GError **error)
{
    g_autoptr(Reading) reading = reading_new(files);
    g_autoptr(json_t) placed = json_copy((json_t *)given);
    const json_t *folder = json_object_get(given, "folder");
    if (!folder || json_is_null(folder))
        json_object_set_new(placed, "folder", json_bytes(files->folder));
    return complete(placed, source, reading, error);
}

static json_t *detect(Place from, Place top, GError **error)
{
    json_t *members = detect_environment(from, top);
    if (!members)
        fail(
            error, ERROR_NOT_FOUND,
            "nothing in this project suggests a check. Name one with --check, or in " PROJECT_FILE);
    return members;
}

static void give_reasons(json_t *given, const char *path)
{
    g_autofree char *reason = g_strdup_printf("%s lists it", path);
    json_t *reasons = json_object();
    for (const char *const *name = STRV("setup", "checks"); *name; name++) {
        const json_t *commands = json_object_get(given, *name);
        for (size_t i = 0; i < json_array_size(commands); i++)
            json_object_set_new(reasons, json_string_value(json_array_get(commands, i)),
                                json_text(reason));
    }
    json_object_set_new(given, "reasons", reasons);
}

/* For a file with no check. One that has a setup keeps it, and so also its own folder. */
static json_t *merge_detected(json_t *given, Place person, Place file, GError **error)
{
    bool has_setup = has_any(given, "setup");
    g_autoptr(json_t) detected = detect(has_setup ? file : person, file, error);
    if (!detected)
        return NULL;
    json_object_set(given, "checks", json_object_get(detected, "checks"));
    json_object_update_missing(json_object_get(given, "reasons"),
                               json_object_get(detected, "reasons"));
    if (has_setup)
        return complete(given, "file", file.reading, error);
    /* Where the whole tree is needed, more inputs must not narrow it. */
    if (has_any(detected, "inputs"))
        json_array_extend(json_object_get(detected, "inputs"), json_object_get(given, "inputs"));
    json_object_update_new(given, json_pick(detected, STRV("folder", "setup", "inputs")));
    return environment_new(given, "file", error);
}

static json_t *propose_from_file(const ProjectFiles *files, Place person, Place file,
                                 GError **error)
{
    const char *path = place_path(file, PROJECT_FILE);
    g_autoptr(GString) text = files->read(files->data, path);
    if (!text) {
        fail(error, ERROR_INVALID, "%s cannot be read. It must be a file, and not a link", path);
        return NULL;
    }
    g_autoptr(json_t) given = project_file_read(text, file.folder, error);
    if (!given) {
        fail_prefix(error, "%s", path);
        return NULL;
    }
    give_reasons(given, path);
    return has_any(given, "checks") ? complete(given, "file", file.reading, error)
                                    : merge_detected(given, person, file, error);
}

json_t *environment_propose(const ProjectFiles *files, GError **error)
{
    g_autoptr(json_t) folder = json_bytes(files->folder);
    g_autoptr(json_t) plain = member_folder(folder, error);
    if (!plain)
        return NULL;
    g_autoptr(Reading) reading = reading_new(files);
    Place person = {reading, files->folder}, file = person;
    if (place_find_up(&file, PROJECT_FILE))
        return propose_from_file(files, person, file, error);
    g_autoptr(json_t) detected = detect(person, (Place){reading, ""}, error);
    return detected ? environment_new(detected, "detected", error) : NULL;
}
