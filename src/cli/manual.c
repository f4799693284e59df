/* Run by the build: writes a manual page for each row of the table of commands, and paddock(1). */
#include <stdio.h>
#include <stdlib.h>

#include "cli/help.h"

extern const char data_manual[];

/* Each match of a pattern is replaced, in this order. */
static const char *const markup[][2] = {
    {"\\\\", "\\\\e"},      {"-", "\\\\-"}, {"'", "\\\\(aq"}, {"`([^`]*)`", "\\\\fB\\1\\\\fR"},
    {"(?m)^\\.", "\\\\&."},
};

static void add_text(GString *page, const char *text)
{
    g_autofree char *marked = g_strdup(text);
    for (size_t i = 0; i < G_N_ELEMENTS(markup); i++) {
        g_autoptr(GRegex) regex = g_regex_new(markup[i][0], 0, 0, NULL);
        g_autofree char *before = marked;
        marked = g_regex_replace(regex, before, -1, 0, markup[i][1], 0, NULL);
    }
    g_string_append_printf(page, "%s\n", marked);
}

/* `request` is lines of roff, and the rest is text. */
G_GNUC_PRINTF(3, 4) static void add(GString *page, const char *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_string_append_printf(page, "%s\n", request);
    add_text(page, g_strchomp(text));
}

static GString *begin_page(const char *name, const char *summary)
{
    const char *epoch = g_getenv("SOURCE_DATE_EPOCH");
    g_autoptr(GDateTime) time =
        epoch ? g_date_time_new_from_unix_utc(g_ascii_strtoll(epoch, NULL, 10))
              : g_date_time_new_now_utc();
    g_autofree char *title = g_ascii_strup(name, -1), *day = g_date_time_format(time, "%F");
    GString *page = g_string_new(NULL);
    g_string_append_printf(page, ".TH %s 1 %s \"Paddock " PADDOCK_VERSION "\"\n.nh\n.ad l\n", title,
                           day);
    add(page, ".SH NAME", "%s - %c%s", name, g_ascii_tolower(*summary), summary + 1);
    return page;
}

static void add_option(GString *page, const Option *option)
{
    g_autofree char *letter =
        option->letter ? g_strdup_printf("`-%c`, ", option->letter) : g_strdup("");
    add(page, ".TP", "%s`--%s` %s", letter, option->name, option->value ? option->value : "");
    add_text(page, option->help);
}

static GString *command_page(const Command *command, const char *name)
{
    GString *page = begin_page(name, command->summary);
    add(page, ".SH SYNOPSIS", "`paddock %s` %s", command->name, command->usage);
    add(page, ".SH DESCRIPTION", "%s.", command->summary);
    if (command->details)
        add(page, ".PP", "%s", command->details);
    if (strstr(command->usage, "WS"))
        add(page, ".PP", "%s", help_workspace);
    g_string_append(page, ".SH OPTIONS\n");
    g_autoptr(GPtrArray) options = command_options(command);
    for (guint i = 0; i < options->len; i++)
        add_option(page, options->pdata[i]);
    add(page, ".SH EXAMPLES\n.nf", "%s", command->example);
    g_string_append(page, ".fi\n.SH SEE ALSO\n.BR paddock (1)\n");
    return page;
}

static GString *main_page(void)
{
    GString *page = begin_page("paddock", "Run coding agents and commands in sandboxes");
    add(page, ".SH SYNOPSIS", "`paddock` COMMAND [ARGUMENTS]");
    add(page, ".SH DESCRIPTION", "%s\nAlone, `paddock` is an interactive shell.", help_purpose);
    add(page, ".PP", "%s", help_workspace);
    g_string_append(page, ".SH COMMANDS\n");
    for (const Command *command = commands; command->name; command++) {
        add(page, ".TP", "`paddock-%s`(1)", command->name);
        add_text(page, command->summary);
    }
    return g_string_append(page, data_manual);
}

/* Frees the page. */
static void save(const char *folder, const char *name, GString *page)
{
    g_autofree char *text = g_string_free(page, FALSE);
    g_autofree char *path = g_strdup_printf("%s/%s.1", folder, name);
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, &error))
        g_error("%s", error->message);
}

int main(int argc, char **argv)
{
    if (argc != 2 || g_mkdir_with_parents(argv[1], 0755) < 0)
        g_error("name a folder that can be made");
    save(argv[1], "paddock", main_page());
    for (const Command *command = commands; command->name; command++) {
        g_autofree char *name = g_strconcat("paddock-", command->name, NULL);
        save(argv[1], name, command_page(command, name));
    }
    return EXIT_SUCCESS;
}
