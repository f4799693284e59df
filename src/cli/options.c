#include "cli/options.h"

#include "base/text.h"
#include "cli/input.h"
#include "cli/invocation.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <string.h>

#define OPTIONS_MAX 64
#define FIRST_CODE 256 /* getopt returns this plus the option's index. */
#define ARGUMENT 1
#define GIVEN_FILE_MAX ((size_t)10 << 20)

static void add_item(json_t *params, const char *param, json_t *item)
{
    if (!json_object_get(params, param))
        json_object_set_new(params, param, json_array());
    json_array_append_new(json_object_get(params, param), item);
}

static bool add_variable(json_t *params, const char *param, const char *text, GError **error)
{
    bool has_value = strchr(text, '=');
    if (!has_value && !g_getenv(text))
        return fail(error, ERROR_INVALID,
                    "--env %1$s: you have no such variable. Use --env %1$s=VALUE", text);
    g_autofree char *variable =
        has_value ? g_strdup(text) : g_strconcat(text, "=", g_getenv(text), NULL);
    add_item(params, param, json_bytes(variable));
    return true;
}

/* The engine has the real limits. */
static GString *read_given_file(const Option *option, const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    g_autoptr(GString) content = file ? input_read_all(file, GIVEN_FILE_MAX) : NULL;
    int trouble = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (!content || trouble)
        fail(error, ERROR_INVALID, "--%s: cannot read %s: %s", option->name, path,
             g_strerror(trouble));
    else if (content->len > GIVEN_FILE_MAX)
        fail(error, ERROR_INVALID, "--%s: %s is larger than %zu MiB", option->name, path,
             GIVEN_FILE_MAX >> 20);
    else
        return g_steal_pointer(&content);
    return NULL;
}

static bool set_from_file(json_t *params, const char *param, const Option *option, const char *path,
                          GError **error)
{
    g_autoptr(GString) text = read_given_file(option, path, error);
    if (!text)
        return false;
    if (!g_utf8_validate_len(text->str, text->len, NULL))
        return fail(error, ERROR_INVALID, "--%s: %s is not UTF-8 text. Save it as UTF-8",
                    option->name, path);
    g_string_replace(text, "\r\n", "\n", 0);
    json_object_set_new(params, param, json_string(text->str + text_mark_size(text->str)));
    return true;
}

static bool add_attachment(json_t *params, const char *param, const Option *option,
                           const char *path, GError **error)
{
    /* Those that a model can be shown directly. */
    static const char *const types[][2] = {
        {".png", "image/png"},           {".jpg", "image/jpeg"},  {".jpeg", "image/jpeg"},
        {".gif", "image/gif"},           {".webp", "image/webp"}, {".pdf", "application/pdf"},
        {"", "application/octet-stream"}};
    g_autoptr(GString) content = read_given_file(option, path, error);
    if (!content)
        return false;
    g_autofree char *data = g_base64_encode((const guchar *)content->str, content->len);
    g_autofree char *name = g_path_get_basename(path), *lower = g_ascii_strdown(name, -1);
    size_t type = 0;
    while (!g_str_has_suffix(lower, types[type][0]))
        type++;
    add_item(params, param,
             json_pack("{so ss ss}", "filename", json_text(name), "mime_type", types[type][1],
                       "data_b64", data));
    return true;
}

char *option_param(const Option *option)
{
    return g_strdelimit(g_strdup(option->param ? option->param : option->name), "-", '_');
}

bool option_repeats(const Option *option)
{
    return option->type >= OPTION_LIST;
}

bool option_set(Invocation *invocation, const Option *option, const char *text, GError **error)
{
    g_autofree char *param = option_param(option);
    json_t *value = NULL;
    guint64 count;
    char *end;
    switch (option->type) {
    case OPTION_TEXT:
        return invocation_set_text(invocation, param, text, error);
    case OPTION_VARIABLES:
        return add_variable(invocation->params, param, text, error);
    case OPTION_LIST:
        add_item(invocation->params, param, json_bytes(text));
        return true;
    case OPTION_JSON_FILE:
        return json_object_set_new(invocation->params, param, json_read_file(text, error)) == 0;
    case OPTION_TEXT_FILE:
        return set_from_file(invocation->params, param, option, text, error);
    case OPTION_ATTACHMENTS:
        return add_attachment(invocation->params, param, option, text, error);
    case OPTION_FLAG:
        value = json_true();
        break;
    case OPTION_BYTES:
        value = json_bytes(text);
        break;
    case OPTION_COUNT:
        if (!g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, &count, NULL))
            return fail(error, ERROR_INVALID, "--%s takes a whole number, not \"%s\"", option->name,
                        text);
        value = json_integer((json_int_t)count);
        break;
    case OPTION_NUMBER:
    case OPTION_SECONDS: {
        double number = g_ascii_strtod(text, &end);
        if (*end || !isfinite(number) || number <= 0)
            return fail(error, ERROR_INVALID, "--%s takes a number%s above 0, not \"%s\"",
                        option->name, option->type == OPTION_SECONDS ? " of seconds" : "", text);
        value = json_real(number);
    }
    }
    json_object_set_new(invocation->params, param, value);
    return true;
}

typedef struct {
    const Option *options[OPTIONS_MAX];
    struct option longs[OPTIONS_MAX + 1];
    char shorts[3 + 2 * OPTIONS_MAX];
    int count;
} Syntax;

static void add_option(Syntax *syntax, const Option *option)
{
    g_assert(syntax->count < OPTIONS_MAX);
    syntax->longs[syntax->count] =
        (struct option){option->name, option->value != NULL, NULL, FIRST_CODE + syntax->count};
    syntax->options[syntax->count++] = option;
    if (option->letter)
        g_strlcat(syntax->shorts, (char[]){option->letter, option->value ? ':' : '\0', '\0'},
                  sizeof syntax->shorts);
}

static const Option *find_option(const Syntax *syntax, int code)
{
    for (int i = 0; code && i < syntax->count; i++)
        if (code == FIRST_CODE + i || code == syntax->options[i]->letter)
            return syntax->options[i];
    return NULL;
}

/* getopt takes any unique prefix, which a later option could make mean something else. */
static bool is_spelled_out(const Option *option, const char *word)
{
    return !g_str_has_prefix(word, "--") || strcspn(word + 2, "=") == strlen(option->name);
}

static bool take_option(Invocation *invocation, const Syntax *syntax, int code, const char *word,
                        GError **error)
{
    const Option *option = find_option(syntax, code);
    const Option *misused = code == '?' || code == ':' ? find_option(syntax, optopt) : NULL;
    if (misused)
        return fail(error, ERROR_INVALID, "--%s %s", misused->name,
                    misused->value ? "needs a value" : "takes no value");
    if (!option && word[strcspn(word, " =")] == ' ')
        return fail(error, ERROR_INVALID, "put -- before an argument that begins with a dash");
    if (!option || !is_spelled_out(option, word))
        return fail(error, ERROR_INVALID, "%s has no option %.*s", invocation->command->name,
                    (int)strcspn(word, "="), word);
    return option_set(invocation, option, optarg, error);
}

static bool take_own_flag(json_t *params, const char *name)
{
    return json_object_del(params, name) == 0;
}

static bool check_counts(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    const GPtrArray *arguments = invocation->arguments;
    if (arguments->len > command->most_arguments)
        return fail(error, ERROR_INVALID, "\"%s\" is one argument too many%s. Usage: paddock %s %s",
                    (char *)arguments->pdata[command->most_arguments],
                    strstr(command->usage, "MESSAGE") ? " (put the message in quotes)" : "",
                    command->name, command->usage);
    if (arguments->len < command->least_arguments ||
        (command->runs_program && !*invocation->program))
        return fail(error, ERROR_INVALID, "an argument is missing. Usage: paddock %s %s",
                    command->name, command->usage);
    return true;
}

bool options_parse(Invocation *invocation, int argc, char **argv, GError **error)
{
    const Command *command = invocation->command;
    /* Arguments come back in their place, and errors are ours to word. */
    Syntax syntax = {.shorts = "-:"};
    g_autoptr(GPtrArray) options = command_options(command);
    for (guint i = 0; i < options->len; i++)
        add_option(&syntax, options->pdata[i]);

    for (;;) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, syntax.shorts, syntax.longs, NULL);
        /* The program begins after "--", or at the first argument that we have no use for. */
        bool begins_program = code == ARGUMENT && command->runs_program &&
                              invocation->arguments->len == command->most_arguments;
        optind -= begins_program;
        if (code == -1 || begins_program)
            break;
        if (code == ARGUMENT)
            g_ptr_array_add(invocation->arguments, optarg);
        else if (!take_option(invocation, &syntax, code, word, error))
            return false;
    }
    while (!command->runs_program && !command->passes_arguments && optind < argc)
        g_ptr_array_add(invocation->arguments, argv[optind++]);
    invocation->program = argv + optind;
    invocation->wants_json = take_own_flag(invocation->params, "json");
    invocation->wants_help = take_own_flag(invocation->params, "help");
    return invocation->wants_help || check_counts(invocation, error);
}
