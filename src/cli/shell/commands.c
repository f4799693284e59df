#include <string.h>

#include "base/string_sets.h"
#include "cli/command.h"
#include "cli/requests.h"
#include "cli/shell/shell.h"
#include "cli/shell/spawn.h"
#include "client/call.h"

typedef struct Verb Verb;
typedef bool Obeyer(Shell *shell, const Verb *verb, char **arguments, GError **error);

struct Verb {
    const char *name, *usage, *summary;
    Obeyer *obey;
    const char *listing, *key; /* The operation and the field that complete its argument. */
};

static void add_all(GPtrArray *argv, const char *const *words)
{
    for (; words && *words; words++)
        g_ptr_array_add(argv, g_strdup(*words));
}

static GPtrArray *command_line(const Shell *shell, const char *const *first, char **rest)
{
    GPtrArray *argv = string_list_new();
    add_all(argv, STRV(shell->program));
    add_all(argv, first);
    add_all(argv, (const char *const *)rest);
    return argv;
}

static void add_agent_options(GPtrArray *argv, const Shell *shell)
{
    add_all(argv, shell->harness ? STRV("--harness", shell->harness) : NULL);
    add_all(argv, shell->model ? STRV("--model", shell->model) : NULL);
}

static void forget_agent(Shell *shell)
{
    string_replace(&shell->harness, NULL);
    string_replace(&shell->model, NULL);
}

bool shell_use(Shell *shell, const char *workspace, GError **error)
{
    g_autoptr(json_t) status = client_get_workspace(shell->client, workspace, error);
    if (!status)
        return false;
    /* It becomes an argument, and a server must not choose our options. */
    if (*field(status, "workspace_name") == '-')
        return fail(error, ERROR_FAILED, "a workspace's name cannot begin with a dash");
    string_replace(&shell->workspace, field(status, "workspace_name"));
    print_line(stdout, PLAIN, "Using %s.", shell->workspace);
    print_waiting(status);
    const json_t *first = json_array_get(json_object_get(status, "waiting"), 0);
    if (first && !json_has_string(first, "type", "extension"))
        puts("Reply with /answer.");
    return true;
}

/* For the commands that print a workspace's name. */
static bool use_what_it_makes(Shell *shell, GPtrArray *argv, GError **error)
{
    g_autofree char *name = spawn_for_line(argv, error);
    return name && shell_use(shell, name, error);
}

/* `option`, if not NULL, takes the first of the arguments. */
static bool make(Shell *shell, const char *option, char **arguments, GError **error)
{
    /* What the person says here must not be overruled by the next message. */
    for (char **word = arguments; word && *word; word++) {
        if (g_str_has_prefix(*word, "--harness"))
            forget_agent(shell);
        else if (g_str_has_prefix(*word, "--model"))
            string_replace(&shell->model, NULL);
    }
    g_autoptr(GPtrArray) argv = command_line(shell, STRV("new"), NULL);
    /* The harness is named here too, since --own-login is for one agent. */
    add_agent_options(argv, shell);
    add_all(argv, STRV(option));
    add_all(argv, (const char *const *)arguments);
    return use_what_it_makes(shell, argv, error);
}

static bool make_if_needed(Shell *shell, GError **error)
{
    return shell->workspace || make(shell, NULL, NULL, error);
}

static bool need_workspace(const Shell *shell, GError **error)
{
    return shell->workspace || fail(error, ERROR_NOT_FOUND,
                                    "there is no workspace yet. Send a message, or choose one with "
                                    "/new, /add-repo or /use");
}

static GPtrArray *turn_line(const Shell *shell, const char *command)
{
    GPtrArray *argv = command_line(shell, STRV(command, "-w", shell->workspace), NULL);
    add_agent_options(argv, shell);
    add_all(argv, shell->asks ? STRV("--ask") : NULL);
    return argv;
}

bool shell_send(Shell *shell, const char *message, GError **error)
{
    if (!make_if_needed(shell, error))
        return false;
    g_autoptr(GPtrArray) argv = turn_line(shell, "agent");
    /* An argument could hold only 128 KiB, and anybody on the machine could read it. */
    add_all(argv, STRV("-"));
    return spawn_fed(argv, message, error);
}

bool shell_execute(Shell *shell, const char *script, GError **error)
{
    if (!make_if_needed(shell, error))
        return false;
    g_autoptr(GPtrArray) argv =
        command_line(shell, STRV("exec", shell->workspace, "--", "sh", "-c", script), NULL);
    return spawn_made_harmless(argv, error);
}

static bool obey_new(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    return make(shell, *arguments && **arguments != '-' ? "--name" : NULL, arguments, error);
}

static bool obey_add_repo(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    return *arguments ? make(shell, "--repo", arguments, error)
                      : fail(error, ERROR_INVALID,
                             "name a remote or a folder, as in /add-repo URL --branch fix");
}

static bool obey_use(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    g_autoptr(GPtrArray) argv = command_line(shell, STRV("ls"), NULL);
    if (!*arguments)
        return spawn_in_front(argv, error);
    if (!shell_use(shell, *arguments, error))
        return false;
    /* It has a session of its own, whose agent may not know the model that was chosen here. */
    forget_agent(shell);
    return true;
}

static bool obey_harness(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    g_autoptr(json_t) harnesses = client_call(shell->client, verb->listing, NULL, NULL, error);
    for (size_t i = 0; i < json_array_size(harnesses); i++) {
        const json_t *harness = json_array_get(harnesses, i);
        const char *name = field(harness, "name");
        if (!*arguments) {
            print_line(stdout, PLAIN, "%c %s%s", g_strcmp0(shell->harness, name) == 0 ? '*' : ' ',
                       name, json_get_flag(harness, "installed") ? "" : " (not installed)");
        } else if (g_str_equal(name, *arguments)) {
            string_replace(&shell->harness, name);
            string_replace(&shell->model, NULL);
            print_line(stdout, PLAIN, "Messages now go to %s.", name);
            return true;
        }
    }
    return harnesses &&
           (!*arguments ||
            fail(error, ERROR_INVALID, "there is no harness called \"%s\". /harness lists them",
                 *arguments));
}

static bool obey_model(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    if (*arguments)
        string_replace(&shell->model, *arguments);
    print_line(stdout, PLAIN, "The model is %s.",
               shell->model ? shell->model : "the session's own");
    return true;
}

static bool obey_ask(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    if (*arguments && !g_strv_contains(STRV("on", "off"), *arguments))
        return fail(error, ERROR_INVALID, "/ask takes on or off");
    shell->asks = *arguments ? g_str_equal(*arguments, "on") : !shell->asks;
    puts(shell->asks ? "The agent will ask before it acts." : "The agent will act without asking.");
    return true;
}

/* The command of the same name, on the workspace. */
static bool obey_plain(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    g_autoptr(GPtrArray) argv =
        need_workspace(shell, error)
            ? command_line(shell, STRV(verb->name, shell->workspace), arguments)
            : NULL;
    return argv && spawn_in_front(argv, error);
}

static bool obey_answer(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    g_autofree char *text = g_strjoinv(" ", arguments);
    return obey_plain(shell, verb, (char *[]){"--", text, NULL}, error);
}

static bool obey_test(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    return shell_send(shell, "/test", error);
}

/* The same, in a new workspace if there is none. */
static bool obey_anywhere(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    return make_if_needed(shell, error) && obey_plain(shell, verb, arguments, error);
}

static bool obey_env(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    if (!*arguments)
        return shell_send(shell, "/env", error);
    g_autoptr(GPtrArray) argv =
        make_if_needed(shell, error)
            ? command_line(shell, STRV("env", *arguments, shell->workspace), arguments + 1)
            : NULL;
    return argv && spawn_in_front(argv, error);
}

static bool obey_attach(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    g_autoptr(GPtrArray) argv = make_if_needed(shell, error) ? turn_line(shell, "attach") : NULL;
    add_all(argv, argv ? (const char *const *)arguments : NULL);
    return argv && spawn_in_front(argv, error);
}

static bool obey_fork(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    g_autoptr(GPtrArray) argv =
        need_workspace(shell, error)
            ? command_line(shell, STRV("fork", shell->workspace, *arguments ? "--name" : NULL),
                           arguments)
            : NULL;
    return argv && use_what_it_makes(shell, argv, error);
}

static bool obey_rm(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    bool is_removed = obey_plain(shell, verb, arguments, error);
    if (is_removed)
        string_replace(&shell->workspace, NULL);
    return is_removed;
}

static bool obey_exit(Shell *shell, const Verb *verb, char **arguments, GError **error)
{
    shell->is_done = true;
    return true;
}

static Obeyer obey_help;

/* One with no summary has that of the command that it runs. */
static const Verb verbs[] = {
    {"new", "[NAME] [OPTIONS]", "Make a workspace from this folder, and use it", obey_new},
    {"add-repo", "URL [OPTIONS]", "The same from a remote, as in /add-repo URL --branch fix",
     obey_add_repo},
    {"use", "[WS]", "Use another workspace, or list them", obey_use, "workspace.list",
     "workspace_name"},
    {"fork", "[NAME]", "Copy this workspace, and use the copy", obey_fork},
    {"harness", "[NAME]", "Choose the agent, or list them", obey_harness, "harness.list", "name"},
    {"model", "[MODEL]", "Choose the model", obey_model},
    {"ask", "[on|off]", "Have the agent ask for permission before it acts", obey_ask},
    {"answer", "TEXT", NULL, obey_answer},
    {"attach", "", NULL, obey_attach},
    {"shell", "", NULL, obey_plain},
    {"status", "", NULL, obey_plain},
    {"diff", "[--turn N]", NULL, obey_plain},
    {"keep", "[PATH...]", NULL, obey_plain},
    {"drop", "PATH...", NULL, obey_plain},
    {"undo", "", NULL, obey_plain},
    {"test", "", "Run the approved checks in the working sandbox", obey_test},
    {"env", "[ACTION]", NULL, obey_env},
    {"verify", "[--cold]", NULL, obey_anywhere},
    {"receipt", "", NULL, obey_plain},
    {"preview", "[-- COMMAND]", NULL, obey_anywhere},
    {"apply", "[--unchecked]", NULL, obey_plain},
    {"push", "[OPTIONS]", NULL, obey_plain},
    {"sync", "", NULL, obey_plain},
    {"allow", "HOST[:PORT]", NULL, obey_plain},
    {"stop", "", NULL, obey_plain},
    {"pause", "", NULL, obey_plain},
    {"resume", "", NULL, obey_plain},
    {"rm", "[--force]", NULL, obey_rm},
    {"help", "", "Show this", obey_help},
    {"exit", "", "Leave, as Ctrl-D does. Workspaces stay", obey_exit},
    {0},
};

static bool obey_help(Shell *shell, const Verb *asked, char **arguments, GError **error)
{
    puts(
        "Text goes to the agent, and Ctrl-C stops its turn. End a line with \\ to go on below.\n"
        "!COMMAND runs in the sandbox, and //NAME sends the agent its own /NAME. Tab completes.\n");
    for (const Verb *verb = verbs; verb->name; verb++) {
        g_autofree char *form = g_strdup_printf("/%s %s", verb->name, verb->usage);
        printf("  %-24s %s\n", form,
               verb->summary ? verb->summary : command_find(verb->name)->summary);
    }
    return true;
}

static const Verb *find_verb(const char *line)
{
    g_autofree char *name = g_strndup(line + 1, strcspn(line + 1, " \t"));
    const Verb *verb = verbs;
    while (verb->name && !g_str_equal(verb->name, name))
        verb++;
    return verb;
}

bool shell_is_command(const char *line)
{
    return g_regex_match_simple("^/[\\w-]*(\\s|$)", line, G_REGEX_RAW, 0);
}

bool shell_obey(Shell *shell, const char *line, GError **error)
{
    const Verb *verb = find_verb(line);
    if (!verb->name)
        return fail(
            error, ERROR_INVALID,
            "there is no command %.*s. /help lists them, and a second slash sends it to the agent",
            (int)strcspn(line, " \t"), line);
    /* An answer is prose, in which an apostrophe opens no quotation. */
    g_auto(GStrv) words = verb->obey == obey_answer ? g_strsplit(line, " ", 2) : NULL;
    return (words || g_shell_parse_argv(line, NULL, &words, NULL) ||
            fail(error, ERROR_INVALID, "a quotation is not closed")) &&
           verb->obey(shell, verb, words + 1, error);
}

void shell_complete(void *data, const char *before, GPtrArray *words)
{
    const Shell *shell = data;
    for (const Verb *verb = verbs; !*before && verb->name; verb++)
        g_ptr_array_add(words, g_strconcat("/", verb->name, NULL));
    const Verb *verb = *before ? find_verb(before) : NULL;
    if (!verb || !verb->listing)
        return;
    g_autoptr(json_t) list = client_call(shell->client, verb->listing, NULL, NULL, NULL);
    for (size_t i = 0; i < json_array_size(list); i++)
        g_ptr_array_add(words, g_strdup(field(json_array_get(list, i), verb->key)));
}
