#include "engine/agents.h"

#include <fcntl.h>
#include <glob.h>

#include "base/files.h"
#include "engine/access.h"
#include "policy/names.h"
#include "sandbox/lending.h"
#include "sandbox/transfer.h"
#include "wire/pack.h"
#include "wire/scope.h"

/* Of a person's own files. What is beyond these is left out. */
#define PERSONAL_ITEMS_MAX 5000
#define PERSONAL_BYTES_MAX ((guint64)64 << 20)
#define PERSONAL_DEPTH_MAX 12
#define LEFT_OUT_MAX 100
#define FRONT_MATTER_MAX (16 << 10)

/* They hold keys, or name programs of the host's. */
static const char *const settings_files[] = {
    "settings.json", "settings.local.json", ".claude.json",  ".mcp.json",      "mcp.json",
    "hooks.json",    "config.toml",         "opencode.json", "opencode.jsonc", NULL,
};

/* The last is the skills that come with Codex, which it unpacks by itself. */
static const char *const of_no_use[] = {".git",  "node_modules", "__pycache__",
                                        ".venv", ".system",      NULL};

static void lend(GHashTable *programs, const Harness *harness, const char *found)
{
    char *real = path_real(found);
    if (!real)
        return;
    g_autofree char *folder = g_path_get_dirname(real);
    g_autoptr(GString) quoted = g_string_new(NULL);
    for (const char *c = folder; *c; c++)
        g_string_append_printf(quoted, strchr("\\*?[", *c) ? "\\%c" : "%c", *c);
    g_hash_table_replace(programs, g_strdup(harness->program), real);

    for (const char *const *each = harness->companions; each && *each; each++) {
        g_autofree char *pattern = g_build_filename(quoted->str, *each, NULL);
        glob_t matches = {0};
        glob(pattern, 0, NULL, &matches);
        for (size_t i = 0; i < matches.gl_pathc; i++)
            if ((real = path_real(matches.gl_pathv[i])))
                g_hash_table_replace(programs, g_path_get_basename(matches.gl_pathv[i]), real);
        globfree(&matches);
    }
}

void agents_outfit(Outfit *outfit, const Caller *caller, const Management *management,
                   bool has_image, bool takes_turns)
{
    for (const Harness *const *harness = harnesses; *harness; harness++) {
        if (!(*harness)->program)
            continue;
        g_autofree char *found = program_find((*harness)->program, caller_search_path(caller));
        /* One that is not installed may be by the time that a turn asks for it. */
        if (found || takes_turns)
            (*harness)->manage(management, outfit->files);
        if (found && has_image)
            lend(outfit->programs, *harness, found);
    }
    json_t *sections = has_image ? caller->settings->harnesses : NULL;
    for (void *each = json_object_iter(sections); each;
         each = json_object_iter_next(sections, each)) {
        const Harness *harness = harness_find(json_object_iter_key(each), caller->settings, NULL);
        g_autofree char *found = harness && harness->program
                                     ? program_find(harness->program, caller_search_path(caller))
                                     : NULL;
        if (found && !g_hash_table_contains(outfit->programs, harness->program))
            lend(outfit->programs, harness, found);
    }
}

static const Harness *harness_of_program(const char *program, const Settings *settings)
{
    for (const Harness *const *harness = harnesses; *harness; harness++)
        if (g_strcmp0((*harness)->program, program) == 0)
            return *harness;
    for (void *each = json_object_iter(settings->harnesses); each;
         each = json_object_iter_next(settings->harnesses, each)) {
        const Harness *harness = harness_find(json_object_iter_key(each), settings, NULL);
        if (harness && g_strcmp0(harness->program, program) == 0)
            return harness;
    }
    return NULL;
}

bool agents_send_program(Box *box, const char *program, const Caller *caller, GError **error)
{
    const Harness *harness =
        sandbox_is_remote(box->sandbox) ? harness_of_program(program, caller->settings) : NULL;
    if (!harness)
        return true;
    LOCKED(&box->lending);
    if (g_hash_table_contains(box->programs, program))
        return true;
    g_autoptr(GString) inside =
        box_output(box, STRV("sh", "-c", "command -v \"$0\" || :", program), &caller->wait, error);
    if (!inside)
        return false;
    if (!inside->len) {
        g_autoptr(GHashTable) programs = string_map_new();
        g_autofree char *found = program_find(program, caller_search_path(caller));
        lend(programs, harness, found);
        if (!g_hash_table_size(programs))
            return harness_check_installed(harness, NULL, error) ||
                   fail_prefix(error, "the image has no `%s`, and none can be copied in", program);
        if (!sandbox_send_programs(box->sandbox, programs, program, &caller->wait, error))
            return false;
    }
    g_hash_table_add(box->programs, g_strdup(program));
    return true;
}

typedef struct {
    GHashTable *files; /* From the path under the sandbox's home to the real one on the host. */
    json_t *left_out;
    const char *top; /* The real path of the agent's folder. */
    guint items;
    guint64 bytes;
} Gathering;

/* A sub-agent or a skill can bring MCP servers of its own, with the keys that they need. */
static bool gives_servers_secrets(const char *path)
{
    auto_close int fd = g_str_has_suffix(path, ".md") ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    char text[FRONT_MATTER_MAX + 1] = {0};
    if (fd < 0 || read(fd, text, FRONT_MATTER_MAX) < 0 || !g_str_has_prefix(text, "---"))
        return false;
    char *end = strstr(text, "\n---");
    if (end)
        *end = '\0';
    return g_regex_match_simple("^mcp(Servers)?:.*\\b(env|headers)\"?:", text,
                                G_REGEX_RAW | G_REGEX_MULTILINE | G_REGEX_DOTALL, 0);
}

/* A link's own name and that of its target both count. */
static const char *reason_to_leave(const Gathering *all, const char *inside, const char *real,
                                   const struct stat *status, int depth)
{
    bool is_folder = S_ISDIR(status->st_mode);
    g_autofree char *target = g_strconcat(real + 1, is_folder ? "/" : "", NULL);
    if (name_leads_to_credential(target) || (!is_folder && name_leads_to_credential(inside)))
        return "it looks like a credential";
    if (g_strv_contains(settings_files, path_leaf(real)))
        return "it holds settings";
    if (is_folder && (path_is_within(all->top, real) || depth >= PERSONAL_DEPTH_MAX))
        return "it leads too far";
    if ((!is_folder && !S_ISREG(status->st_mode)) || access(real, R_OK) < 0)
        return "it cannot be read";
    if (!is_folder && gives_servers_secrets(real))
        return "it gives an MCP server variables or headers, which may be keys";
    if (all->items == PERSONAL_ITEMS_MAX ||
        (!is_folder && (guint64)status->st_size > PERSONAL_BYTES_MAX - all->bytes))
        return "there is too much to copy";
    return NULL;
}

/* Links are followed: they are the person's own, and dotfile managers make them. */
static void gather(Gathering *all, const char *path, const char *inside, int depth)
{
    g_autofree char *real = path_real(path);
    struct stat status;
    if (!real || stat(real, &status) < 0 || g_strv_contains(of_no_use, path_leaf(path)) ||
        ++all->items > PERSONAL_ITEMS_MAX)
        return;
    const char *reason = reason_to_leave(all, inside, real, &status, depth);
    if (reason) {
        if (json_array_size(all->left_out) < LEFT_OUT_MAX)
            json_array_append_new(all->left_out,
                                  json_pack("{so ss}", "path", json_text(path), "reason", reason));
    } else if (S_ISREG(status.st_mode)) {
        all->bytes += (guint64)status.st_size;
        g_hash_table_replace(all->files, g_strdup(inside), g_steal_pointer(&real));
    } else {
        g_autoptr(GDir) dir = g_dir_open(real, 0, NULL);
        for (const char *name; dir && (name = g_dir_read_name(dir));) {
            g_autofree char *from = g_build_filename(path, name, NULL);
            g_autofree char *to = g_build_filename(inside, name, NULL);
            gather(all, from, to, depth + 1);
        }
    }
}

static void gather_folder(Gathering *all, const PersonalFiles *own, const Caller *caller)
{
    const char *home = variable_get(caller_variables(caller), "HOME");
    const char *set = own->variable ? variable_get(caller_variables(caller), own->variable) : NULL;
    if (!set && !home)
        return;
    g_autofree char *named =
        g_build_filename(set ? set : home, set ? own->below : own->folder, NULL);
    g_autofree char *folder = g_canonicalize_filename(named, caller->folder ? caller->folder : "/");
    g_autofree char *top = path_real(folder);
    all->top = top;
    for (const char *const *name = own->names; top && *name; name++) {
        g_autofree char *from = g_build_filename(folder, *name, NULL);
        g_autofree char *to = g_build_filename(own->folder, *name, NULL);
        gather(all, from, to, 0);
    }
    all->top = NULL;
}

/* In order, so that one which cannot be written costs the same others each time. */
static bool pack_files(Archive *archive, GHashTable *files)
{
    g_autoptr(GPtrArray) paths = string_set_sorted(files);
    for (guint i = 0; i < paths->len; i++)
        if (!pack_tree(archive, AT_FDCWD, g_hash_table_lookup(files, paths->pdata[i]),
                       paths->pdata[i]))
            return false;
    return true;
}

json_t *agents_furnish(const Lease *lease, const Harness *harness, const Caller *caller,
                       GError **error)
{
    Engine *engine = lease->workspace->engine;
    Sandbox *sandbox = lease->box->sandbox;
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, lease->workspace->id, error);
    if (!row || !access_may_be_personal(engine, caller, row))
        return row ? json_array() : NULL;
    g_autoptr(GHashTable) files = string_map_new();
    g_autoptr(json_t) left_out = json_array();
    Gathering all = {files, left_out};
    for (const PersonalFiles *own = harness->personal_files; own && own->folder; own++)
        gather_folder(&all, own, caller);
    auto_archive Archive archive = {.fd = -1};
    g_autoptr(GError) cause = NULL;
    if (!g_hash_table_size(files))
        return g_steal_pointer(&left_out);
    if (!access_make_personal(engine, row, error) ||
        !transfer_open(sandbox, GUEST_PUT, SANDBOX_HOME, NULL, &wait_forever, &archive, error))
        return NULL;
    /* What the agent has put in their way must not lock the person out. */
    if (!transfer_confirm(&archive, pack_files(&archive, files), &cause))
        json_array_append_new(left_out, json_pack("{so so}", "path", json_text(archive.path),
                                                  "reason", json_text(cause->message)));
    return g_steal_pointer(&left_out);
}
