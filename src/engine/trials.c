#include "engine/trials.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "engine/agents.h"
#include "wire/scope.h"

#define TRIAL_TIMEOUT_MS 20000

/* Takes `params`. These trials are of the machine, so they use its own tools. */
static Throwaway *start(const Patient *patient, json_t *params, GError **error)
{
    g_autoptr(json_t) owned = params;
    json_object_set_new(params, "image", json_string(HOST_IMAGE));
    json_object_set_new(params, "policy", json_object());
    return throwaway_start(patient->engine, patient->caller,
                           &(OriginOptions){.is_empty = true, .params = params}, error);
}

static bool run_script(const Patient *patient, const Box *box, const char *script, GError **error)
{
    g_autoptr(GString) said =
        box_output(box, STRV("bash", "-c", script), &patient->caller->wait, error);
    return said != NULL;
}

char *trial_output(const Patient *patient, const char *const *argv, GError **error)
{
    g_autoptr(Throwaway) throwaway = throwaway_start(patient->engine, patient->caller,
                                                     &(OriginOptions){.is_empty = true}, error);
    g_autoptr(GString) said =
        throwaway && agents_send_program(throwaway->box, argv[0], patient->caller, error)
            ? box_output(throwaway->box, argv, &patient->caller->wait, error)
            : NULL;
    return said ? g_strndup(g_strstrip(said->str), 1000) : NULL;
}

/* With a project of no files, which goes away again. Its .git comes from the layer below. */
char *try_files(const Patient *patient, GError **error)
{
    Engine *engine = patient->engine;
    g_autoptr(json_t) params = json_pack("{ss}", "image", HOST_IMAGE);
    g_autoptr(Origin) origin = origin_prepare(
        engine, patient->caller, &(OriginOptions){.is_empty = true, .params = params}, NULL, error);
    g_autoptr(Scratch) scratch = origin ? scratch_new(engine->scratch, error) : NULL;
    g_autoptr(Box) box =
        scratch ? box_start(engine, patient->caller,
                            &(BoxSpec){origin->row, origin->repo, scratch->path}, error)
                : NULL;
    if (!box)
        return NULL;
    if (!sandbox_machine(box->sandbox)->is_layered)
        return g_strdup(
            g_str_equal(patient->caller->settings->files, "copy")
                ? "copied into each sandbox, as the settings ask"
                : "copied into each sandbox, because overlayfs does not work on the state folder");
    if (run_script(patient, box, "git init -q --separate-git-dir=moved", NULL))
        return g_strdup("layers (overlayfs)");
    fail(error, ERROR_CONFLICT,
         "layers (overlayfs), but `git mv FOLDER` will fail, because something else watches this "
         "machine's system calls. Set `files = copy` under [sandbox]");
    return NULL;
}

static int listen_on_loopback(guint16 *ret_port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    auto_close int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 1) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return -1;
    *ret_port = ntohs(address.sin_port);
    return steal_fd(&fd);
}

/* A name is looked up and dialled inside, and the connection must arrive out here. */
char *try_network(const Patient *patient, GError **error)
{
    guint16 port = 0;
    auto_close int listener = listen_on_loopback(&port);
    if (listener < 0) {
        fail_errno(error, "cannot listen on this machine's loopback");
        return NULL;
    }
    g_autoptr(Throwaway) throwaway = start(
        patient, json_pack("{s[o]}", "service", json_sprintf("doctor.invalid:7=%u", port)), error);
    Wait wait = wait_within(&patient->caller->wait, TRIAL_TIMEOUT_MS);
    if (!throwaway || !run_script(patient, throwaway->box, ": >/dev/tcp/doctor.invalid/7", error))
        return NULL;
    if (!io_wait(listener, POLLIN, &wait))
        fail_errno(error, "a connection from inside did not arrive");
    else if (!sandbox_machine(throwaway->box->sandbox)->diverts)
        fail(error, ERROR_CONFLICT,
             "works without nftables, so a connection to a bare address is refused with no event, "
             "and a server inside cannot take a port that is used outward. %s",
             g_str_equal(patient->caller->settings->divert, "off")
                 ? "Take `divert = off` out of the settings"
                 : "Run `sudo modprobe -a nft_chain_nat nft_redir`");
    else
        return g_strdup("names and connections reach the engine (nftables)");
    return NULL;
}

char *try_limits(const Patient *patient, GError **error)
{
    g_autoptr(Throwaway) throwaway = start(patient, json_pack("{ss}", "memory", "32M"), error);
    if (!throwaway)
        return NULL;
    /* tail holds a line that has no end, and sleep keeps the end of its input from it. */
    run_script(patient, throwaway->box, "tail < <(head -c 128M /dev/zero; exec sleep 10 2>&-)",
               NULL);
    if (!ward_check(throwaway->box->ward).memory) {
        fail(error, ERROR_CONFLICT, "a program took 128M under a limit of 32M, and was not ended");
        return NULL;
    }
    const Provider *provider = sandbox_machine(throwaway->box->sandbox)->provider;
    g_autoptr(json_t) limits = limits_describe(&patient->caller->settings->limits, provider, NULL);
    g_autofree char *text = limits_text(limits);
    if (provider->enforcement().memory && provider->enforcement().cpus)
        return g_steal_pointer(&text);
    fail(error, ERROR_CONFLICT,
         "%s. To have them enforced, run Paddock in a systemd session with cgroup v2 that "
         "delegates cpu and memory to users, or as root",
         text);
    return NULL;
}

char *try_terminal(const Patient *patient, GError **error)
{
    g_autoptr(Throwaway) throwaway = start(patient, json_object(), error);
    ProcessSpec spec = {"/", STRV("/bin/sh", "-c", "test -t 0 && : </dev/tty"), STRV(NULL),
                        .merges_output = true, .has_terminal = true};
    g_autoptr(Process) process =
        throwaway ? process_start(throwaway->box->sandbox, &spec, error) : NULL;
    Wait wait = wait_within(&patient->caller->wait, TRIAL_TIMEOUT_MS);
    int status;
    if (!process || !process_wait(process, &wait, &status, error))
        return NULL;
    if (status == 0)
        return g_strdup("commands can have one of their own");
    fail(error, ERROR_CONFLICT,
         "a sandbox cannot open one. Raise the limit with `sysctl kernel.pty.max`");
    return NULL;
}

#define HOOK_CALL(command)                                                                         \
    "echo '{\"tool_name\":\"Bash\",\"tool_input\":{\"command\":\"" command                         \
    "\"}}' | " SANDBOX_GUEST " hook"

char *try_hook(const Patient *patient, GError **error)
{
    g_autoptr(Throwaway) throwaway = start(patient, json_object(), error);
    bool works = throwaway && run_script(patient, throwaway->box,
                                         HOOK_CALL("ls") " && ! " HOOK_CALL("env"), error);
    return works ? g_strdup("the agent's hook lets `ls` pass and blocks `env`") : NULL;
}
