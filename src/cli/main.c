/* paddock: the command line. It parses, calls the engine, and prints. */
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/remembered.h"
#include "cli/signals.h"
#include "cli/terminal.h"

static void invocation_clear(Invocation *invocation)
{
    client_free(invocation->client);
    json_decref(invocation->params);
    g_ptr_array_unref(invocation->arguments);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)

/* Or a socket could take a closed one's number, and get our messages. */
static void open_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

static int report(const Command *command, const GError *error, bool with_help)
{
    fflush(stdout);
    fputs("paddock: ", stderr);
    print_text(stderr, error->message);
    fputs(g_str_has_suffix(error->message, ".") ? "" : ".", stderr);
    if (with_help)
        fprintf(stderr, " See `paddock %s%s--help`.", command ? command->name : "",
                command ? " " : "");
    fputc('\n', stderr);
    if (command && command->runs_program)
        return EXIT_OWN_FAILURE;
    return error_is(error, ERROR_INVALID) ? EXIT_USAGE : EXIT_FAILURE;
}

static int invoke(const Command *command, int argc, char **argv)
{
    g_autofree char *programs = program_folder();
    g_auto(Invocation) invocation = {command, client_new(NULL, programs), json_object(),
                                     g_ptr_array_new()};
    g_autoptr(GError) error = NULL;
    if (!options_parse(&invocation, argc, argv, &error))
        return report(command, error, true);
    if (invocation.wants_help) {
        help_command(command);
        return EXIT_SUCCESS;
    }
    g_autoptr(GString) remembered = g_string_new(NULL);
    if (!remembered_apply(&invocation, remembered, &error))
        return report(command, error, false);
    int status = command->run(&invocation, &error);
    /* The mistake may be in an option that the person has long forgotten. */
    if (remembered->len && (error_is(error, ERROR_INVALID) || error_is(error, ERROR_NOT_FOUND)))
        fail_prefix(&error, "with %s from `paddock config`", remembered->str);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        fail_errno(&error, "cannot write the output");
    if (error)
        return report(command, error, false);
    signals_end_as_interrupted(status);
    return status;
}

static int become_shell(void)
{
    g_autofree char *programs = program_folder();
    g_autofree char *shell = g_build_filename(programs, "paddock-shell", NULL);
    execl(shell, shell, NULL);
    g_autoptr(GError) error = NULL;
    fail_errno(&error, "cannot run %s", shell);
    return report(NULL, error, true);
}

int main(int argc, char **argv)
{
    open_standard_descriptors();
    if (argc < 2)
        return become_shell();
    const char *word = argv[1];
    if (g_str_equal(word, "help") && argc == 3) {
        word = argv[2];
        argv[2] = "--help";
    }
    const Command *command = command_find(word);
    if (command)
        return invoke(command, argc - 1, argv + 1);

    if (g_str_equal(word, "--version")) {
        puts("paddock " PADDOCK_VERSION);
    } else if (g_str_equal(word, "--help") || g_str_equal(word, "-h") ||
               g_str_equal(word, "help")) {
        help_overview(stdout);
    } else {
        g_autoptr(GError) error = NULL;
        fail(&error, ERROR_INVALID, "there is no %s \"%s\"", *word == '-' ? "option" : "command",
             word);
        return report(NULL, error, true);
    }
    return EXIT_SUCCESS;
}
