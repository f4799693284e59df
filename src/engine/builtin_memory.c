#include "engine/builtin_memory.h"

#include "harness/builtin/text.h"

/* Then all is written as one again. */
#define PIECES_MAX 256
/* A larger file of rules is passed over. */
#define RULES_BYTES_MAX ((guint64)1 << 20)

static const char *const rule_files[] = {"AGENTS.md", "CLAUDE.md"};

static bool take_piece(History *history, const json_t *piece)
{
    size_t from = (size_t)json_get_integer(piece, "from");
    while (json_array_size(history->messages) > from)
        json_array_remove(history->messages, json_array_size(history->messages) - 1);
    return json_array_size(history->messages) == from &&
           json_array_extend(history->messages, json_object_get(piece, "messages")) == 0;
}

static bool load(Memory *memory, const char *tree, GError **error)
{
    Git git = repo_git(memory->repo, &wait_forever);
    g_autoptr(GString) listing = git_output(&git, STRV("ls-tree", tree), NULL, error);
    g_autoptr(GString) ids =
        listing ? git_output(&git, STRV("ls-tree", "--object-only", tree), NULL, error) : NULL;
    g_autoptr(GString) pieces =
        ids ? git_output(&git, STRV("cat-file", "--batch="), &(GitIo){.input = ids}, error) : NULL;
    if (!pieces)
        return false;
    g_string_assign(memory->listing, listing->str);
    for (char *rest = pieces->str, *line; (line = strsep(&rest, "\n"));) {
        g_autoptr(json_t) piece = json_loads(line, 0, NULL);
        if (*line && !take_piece(&memory->history, piece))
            return fail(error, ERROR_FAILED, "it is damaged");
        memory->pieces += *line != '\0';
    }
    memory->history.settled = json_array_size(memory->history.messages);
    return true;
}

bool memory_open(Memory *memory, Work *work, GError **error)
{
    const Workspace *workspace = work->turn->workspace;
    const char *tree = work->session->conversation_tree;
    *memory = (Memory){work, store_workspace(workspace->engine->store, workspace->id, error),
                       .history.messages = json_array(), .listing = g_string_new(NULL)};
    memory->repo = memory->row ? origin_open_repo(workspace->engine, memory->row, error) : NULL;
    return memory->repo &&
           (!tree || load(memory, tree, error) ||
            fail_prefix(error, "cannot read this session's history, but --new-session needs none"));
}

void memory_clear(Memory *memory)
{
    workspace_row_free(memory->row);
    repo_free(memory->repo);
    json_decref(memory->history.messages);
    if (memory->listing)
        g_string_free(memory->listing, TRUE);
}

static char *write_piece(const Git *git, const History *history, size_t from, GError **error)
{
    json_t *messages = json_array();
    for (size_t i = from; i < json_array_size(history->messages); i++)
        json_array_append(messages, json_array_get(history->messages, i));
    g_autoptr(json_t) piece = json_pack("{sI so}", "from", (json_int_t)from, "messages", messages);
    g_autofree char *line = json_to_line(piece);
    g_autoptr(GString) text = g_string_new(line);
    return git_line(git, STRV("hash-object", "-w", "--stdin"), &(GitIo){.input = text}, error);
}

bool memory_save(Memory *memory, GError **error)
{
    Work *work = memory->work;
    const Workspace *workspace = work->turn->workspace;
    History *history = &memory->history;
    size_t from = memory->pieces < PIECES_MAX ? history->settled : 0;
    if (history->settled == json_array_size(history->messages))
        return true;
    Git git = repo_git(memory->repo, &wait_forever);
    g_autofree char *blob = write_piece(&git, history, from, error);
    if (!blob)
        return false;
    guint number = from ? memory->pieces : 0;
    g_autoptr(GString) listing = g_string_new(from ? memory->listing->str : "");
    g_string_append_printf(listing, "100644 blob %s\t%04u.json\n", blob, number);
    g_autofree char *tree = git_line(&git, STRV("mktree"), &(GitIo){.input = listing}, error);
    if (!tree || !repo_pin(memory->repo, workspace->id, tree, &wait_forever, error) ||
        !store_set_turn_trees(workspace->engine->store, work->id,
                              &(TurnTrees){.conversation = tree}, error))
        return false;
    string_replace(&work->conversation, tree);
    g_string_assign(memory->listing, listing->str);
    memory->pieces = number + 1;
    history->settled = json_array_size(history->messages);
    return true;
}

/* Git follows a link only within the tree. NULL if there is no such file. */
static char *read_from_draft(const Memory *memory, const char *path)
{
    Git git = repo_git(memory->repo, &memory->work->turn->caller->wait);
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "%s:%s\n", memory->row->draft_tree, path);
    g_autofree char *found = git_line(&git, STRV("cat-file", "--batch-check", "--follow-symlinks"),
                                      &(GitIo){.input = name}, NULL);
    g_auto(GStrv) words = g_strsplit(found ? found : "", " ", -1);
    if (g_strv_length(words) != 3 || !git_is_id(words[0]) || !g_str_equal(words[1], "blob") ||
        !g_ascii_string_to_unsigned(words[2], 10, 1, RULES_BYTES_MAX, NULL, NULL))
        return NULL;
    g_autoptr(GString) text = git_output(&git, STRV("cat-file", "blob", words[0]), NULL, NULL);
    return text ? g_utf8_make_valid(text->str, (gssize)text->len) : NULL;
}

static void add_rules_of(const Memory *memory, const char *folder, GString *instructions,
                         size_t limit)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rule_files); i++) {
        g_autofree char *path = g_build_filename(folder, rule_files[i], NULL);
        g_autofree char *text = read_from_draft(memory, path);
        if (text) {
            g_autofree char *shown = text_abridge(text, limit);
            g_string_append_printf(instructions, "\nThe project's instructions, from %s:\n\n%s\n",
                                   path, shown);
            return;
        }
    }
}

void memory_add_rules(const Memory *memory, GString *instructions, size_t limit)
{
    const char *start = memory->row->subfolder;
    add_rules_of(memory, "", instructions, limit);
    for (const char *end = start; *end;) {
        end = strchrnul(end + 1, '/');
        g_autofree char *folder = g_strndup(start, (gsize)(end - start));
        add_rules_of(memory, folder, instructions, limit);
    }
}
