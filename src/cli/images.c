#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"
#include "cli/invocation.h"
#include "cli/summary.h"
#include "client/call.h"
#include "client/pump.h"

static void print_list(const json_t *list)
{
    if (!json_array_size(list)) {
        fputs("There are no images. `paddock image build` and `paddock image import` make them.\n",
              stderr);
        return;
    }
    int width = (int)strlen("(replaced)");
    for (size_t i = 0; i < json_array_size(list); i++)
        width = MAX(width, (int)strlen(field(json_array_get(list, i), "name")));
    print_line(stdout, BOLD, "%-*s  %-8s  %7s  %4s  %s", width, "NAME", "ID", "SIZE", "AGE",
               "WORKSPACES");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *row = json_array_get(list, i);
        g_autofree char *size = size_text((guint64)json_get_integer(row, "size"));
        g_autofree char *age = age_of(field(row, "created_at"));
        g_autofree char *users = joined(json_object_get(row, "workspaces"));
        print_line(stdout, PLAIN, "%-*s  %.8s  %7s  %4s  %s", width,
                   *field(row, "name") ? field(row, "name") : "(replaced)", field(row, "image_id"),
                   size, age, *users ? users : "-");
    }
}

static void print_made(const json_t *image)
{
    g_autofree char *size = size_text((guint64)json_get_integer(image, "size"));
    print_line(stdout, PLAIN,
               "Made the image %1$s (%2$s). Start a sandbox from it with --image %1$s.",
               field(image, "name"), size);
    g_autofree char *mirrors = joined(json_object_get(image, "mirrors"));
    if (!*mirrors)
        return;
    print_line(stdout, PLAIN,
               "Its package managers name these, so its sandboxes can reach them: %s", mirrors);
}

static void print_removal(const json_t *result)
{
    print_line(stdout, PLAIN, "Removed %s.", field(result, "name"));
}

/* What a step prints is shown as it comes. It is a stranger's text, like any from a sandbox. */
static bool show_step(void *data, ClientCall *call, int *fds, size_t count, GError **error)
{
    static Pump pump;
    close(fds[0]);
    fds[0] = -1;
    pump_join(&pump, false);
    if (!pump_start_with(&pump, fds[1], print_progress))
        return fail_errno(error, "cannot start a thread");
    fds[1] = -1;
    *(Pump **)data = &pump;
    return true;
}

/* The engine says what went wrong, so the step's own output is dropped. */
static bool send_archive(void *archive, ClientCall *call, int *fds, size_t count, GError **error)
{
    static Pump sending, dropping;
    if (!pump_start(&sending, *(int *)archive, fds[0], fds[0]) ||
        !pump_start_with(&dropping, fds[1], NULL))
        return fail_errno(error, "cannot start a thread");
    pump_leave(&sending);
    pump_leave(&dropping);
    fds[0] = fds[1] = -1;
    return true;
}

static bool print_any_remark(void *data, const json_t *event, GError **error)
{
    print_remark(event);
    return true;
}

static json_t *build(Invocation *invocation, GError **error)
{
    Pump *pump = NULL;
    CallHooks hooks = {.on_event = print_any_remark, .on_streams = show_step, .data = &pump};
    json_t *image =
        client_call(invocation->client, "image.build", invocation->params, &hooks, error);
    if (pump)
        pump_join(pump, true);
    return image;
}

static json_t *import(Invocation *invocation, const char *file, GError **error)
{
    struct stat status;
    int archive = g_str_equal(file, "-") ? STDIN_FILENO : open(file, O_RDONLY | O_CLOEXEC);
    if (archive < 0 || fstat(archive, &status) < 0) {
        fail_errno(error, "cannot read %s", file);
        return NULL;
    }
    if (S_ISDIR(status.st_mode)) {
        fail(error, ERROR_INVALID,
             "%1$s is a folder. Import it with `tar -C %1$s -c . | paddock image import NAME -`",
             file);
        return NULL;
    }
    signal(SIGPIPE, SIG_IGN);
    CallHooks hooks = {.on_event = print_any_remark, .on_streams = send_archive, .data = &archive};
    return client_call(invocation->client, "image.import", invocation->params, &hooks, error);
}

static const struct {
    const char *name, *usage;
    guint least, most;
    ResultPrinter *print;
} actions[] = {
    {"ls", "ls", 0, 0, print_list},
    {"build", "build [NAME] [OPTIONS]", 0, 1, print_made},
    {"import", "import NAME FILE", 2, 2, print_made},
    {"rm", "rm NAME", 1, 1, print_removal},
};

static json_t *act(Invocation *invocation, const char *action, GError **error)
{
    if (g_str_equal(action, "build"))
        return build(invocation, error);
    if (g_str_equal(action, "import"))
        return import(invocation, invocation->arguments->pdata[2], error);
    return client_call(invocation->client,
                       g_str_equal(action, "ls") ? "image.list" : "image.remove",
                       invocation->params, NULL, error);
}

int run_image(Invocation *invocation, GError **error)
{
    char **words = (char **)invocation->arguments->pdata;
    guint count = invocation->arguments->len - 1;
    size_t i = 0;
    while (i < G_N_ELEMENTS(actions) && !g_str_equal(actions[i].name, words[0]))
        i++;
    if (i == G_N_ELEMENTS(actions))
        fail(error, ERROR_INVALID, "image takes ls, build, import or rm, not \"%s\"", words[0]);
    else if (count < actions[i].least || count > actions[i].most ||
             (json_object_size(invocation->params) && !g_str_equal(words[0], "build")))
        fail(error, ERROR_INVALID, "usage: paddock image %s", actions[i].usage);
    if (*error || (count && !invocation_set_text(invocation, "name", words[1], error)))
        return EXIT_USAGE;

    g_autoptr(json_t) result = act(invocation, words[0], error);
    invocation_print(invocation, result, actions[i].print);
    return result ? EXIT_SUCCESS : EXIT_FAILURE;
}
