/* `paddock completion`. Each shell's script, in data/, only asks `paddock completion next` and
 * shows the answer. That is lines of a candidate, and perhaps a tab and what it means; or ":files",
 * ":folders" or ":command INDEX", which the shell completes by itself. */
#include <signal.h>
#include <unistd.h>

#include "base/child.h"
#include "base/string_sets.h"
#include "cli/expect.h"
#include "cli/remembered.h"
#include "cli/terminal.h"
#include "client/call.h"

#define PATIENCE_S 1
#define WORKSPACE_LIST "workspace.list"

extern const char data_bash_completion[], data_zsh_completion[], data_fish_completion[];

typedef struct {
    const char *term; /* A placeholder of a usage or of an option's value, or an option's flag. */
    const char *const *words;
    const char *operation, *key; /* Lists what there is, and the field that names each. */
    const char *suffix;          /* For those names. */
} Source;

static const Source sources[] = {
    {"WS", NULL, WORKSPACE_LIST, "workspace_name"},
    {"SOURCE", STRV(":files"), WORKSPACE_LIST, "workspace_name", ":"},
    {"TARGET", STRV(":files"), WORKSPACE_LIST, "workspace_name", ":"},
    {"IMAGE", NULL, "image.list", "name"},
    {"--image", NULL, "image.list", "name"},
    {"USER", NULL, "user.list", "user"},
    {"TEAM", NULL, "team.list", "name"},
    {"FILE", STRV(":files")},
    {"PATH", STRV(":files")},
    {"PATH:DEST[:rw]", STRV(":files")},
    {"PATH|URL", STRV(":folders")},
    {"FOLDER", STRV(":folders")},
    {"ROLE", STRV("viewer", "member", "admin", "owner")},
    {"--harness", STRV("claude-code", "codex", "opencode", "builtin")},
    {"--provider", STRV("native", "docker", "kubernetes", "e2b", "daytona", "ec2", "ssh", "exec:")},
    {"--by", STRV("day", "person", "workspace")},
};

static void offer(const char *typed, const char *word, const char *meaning)
{
    if (*word == ':' || g_str_has_prefix(word, typed))
        printf("%s%s%s\n", word, meaning ? "\t" : "", meaning ? meaning : "");
}

/* Workspaces outlast the engine, and starting that would do more than a Tab should. */
static json_t *stored_workspaces(const Client *client)
{
    g_autofree char *program = g_build_filename(client->programs, "paddockd", NULL);
    g_autoptr(GString) output = g_string_new(NULL), errors = g_string_new(NULL);
    ChildSpec spec = {STRV(program, "names", client->state_folder), STRV(NULL),
                      .fds = {-1, -1, -1, -1}};
    ChildRun run = {.output = output, .errors = errors};
    return child_run(&spec, &run, &wait_forever, NULL) ? json_loads(output->str, 0, NULL) : NULL;
}

static void give_up(int number)
{
    _exit(EXIT_SUCCESS);
}

/* A server or an engine that does not answer must not hold up the person's typing. */
static json_t *list_in_time(const Client *client, const char *operation)
{
    fflush(stdout);
    signal(SIGALRM, give_up);
    alarm(PATIENCE_S);
    g_autoptr(GError) error = NULL;
    json_t *list =
        client_call(client, operation, NULL, &(CallHooks){.reach = ONLY_IF_RUNNING}, &error);
    if (error_is(error, ERROR_NOT_FOUND) && g_str_equal(operation, WORKSPACE_LIST))
        list = stored_workspaces(client);
    alarm(0);
    return list;
}

static void offer_names(const Client *client, const char *typed, const Source *source)
{
    g_autoptr(json_t) list = list_in_time(client, source->operation);
    for (size_t i = 0; i < json_array_size(list); i++) {
        g_autofree char *word =
            g_strconcat(field(json_array_get(list, i), source->key), source->suffix, NULL);
        /* A server chose it, and it goes onto a command line. */
        if (g_regex_match_simple("^\\w[\\w.@+:/-]*\\z", word, 0, 0))
            offer(typed, word, NULL);
    }
}

static void offer_keys(const char *typed)
{
    g_autoptr(GPtrArray) options = command_options(command_find("agent"));
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        if (remembered_option(option->name))
            offer(typed, option->name, option->help);
    }
}

static void offer_term(const Client *client, const char *typed, const char *term)
{
    for (const Source *source = sources; source < sources + G_N_ELEMENTS(sources); source++) {
        if (!g_str_equal(source->term, term))
            continue;
        for (const char *const *word = source->words; word && *word; word++)
            offer(typed, *word, NULL);
        if (source->operation)
            offer_names(client, typed, source);
    }
    if (g_str_equal(term, "KEY"))
        offer_keys(typed);
    else if (g_ascii_islower(*term))
        offer(typed, term, NULL);
}

static void offer_expected(const Client *client, const Expectation *next)
{
    /* To the shell, `paddock` is the first word. */
    if (next->program_index)
        printf(":command %u\n", next->program_index + 1);
    if (next->option) {
        g_autofree char *flag = g_strconcat("--", next->option->name, NULL);
        offer_term(client, next->typed, flag);
        offer_term(client, next->typed, next->option->value);
    }
    for (guint i = 0; i < next->options->len; i++) {
        const Option *option = next->options->pdata[i];
        g_autofree char *flag = g_strconcat("--", option->name, NULL);
        offer(next->typed, flag, option->help);
    }
    for (guint i = 0; i < next->terms->len; i++)
        offer_term(client, next->typed, next->terms->pdata[i]);
}

static void offer_commands(const char *typed)
{
    for (const Command *command = commands; command->name; command++)
        offer(typed, command->name, command->summary);
}

/* `words` follow `paddock`, and the last is being typed. */
static void offer_next(const Client *client, const char *const *words)
{
    if (!words[1] && *words[0] == '-') {
        offer(words[0], "--help", "List the commands");
        offer(words[0], "--version", "Print the version");
    } else if (!words[1]) {
        offer_commands(words[0]);
        offer(words[0], "help", "Tell more of a command");
    } else if (g_str_equal(words[0], "help") && !words[2]) {
        offer_commands(words[1]);
    } else if (command_find(words[0])) {
        g_auto(Expectation) next = expect_next(command_find(words[0]), words);
        offer_expected(client, &next);
    }
}

int run_completion(Invocation *invocation, GError **error)
{
    static const char *const scripts[][2] = {{"bash", data_bash_completion},
                                             {"zsh", data_zsh_completion},
                                             {"fish", data_fish_completion}};
    const char *action = invocation->arguments->pdata[0];
    for (size_t i = 0; i < G_N_ELEMENTS(scripts); i++)
        if (g_str_equal(action, scripts[i][0]))
            return fputs(scripts[i][1], stdout) == EOF ? EXIT_FAILURE : EXIT_SUCCESS;
    if (!g_str_equal(action, "next"))
        return fail(error, ERROR_INVALID, "completion takes bash, zsh, fish or next, not \"%s\"",
                    action);
    offer_next(invocation->client,
               *invocation->program ? (const char *const *)invocation->program : STRV(""));
    return EXIT_SUCCESS;
}
