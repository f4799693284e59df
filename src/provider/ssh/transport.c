#include "provider/ssh/transport.h"

#include <errno.h>
#include <glib/gstdio.h>

#include "base/files.h"
#include "base/variables.h"
#include "provider/remote/printed.h"

#define STARTED "paddock-started"
#define SUCCEEDED "paddock-succeeded"

/* For ssh, its agent and a ProxyCommand. No key or token is among them, since SendEnv could hand it
 * to the machine. A proxy's URL may have a password, but a ProxyCommand cannot do without. */
static const char *const passed_on[] = {
    "PATH",
    "HOME",
    "SSH_AUTH_SOCK",
    "KRB5CCNAME",
    "GNUPGHOME",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "CLOUDSDK_CONFIG",
    "AZURE_CONFIG_DIR",
    "KUBECONFIG",
    PROXY_VARIABLES,
    CERTIFICATE_VARIABLES,
};

/* ssh keeps the first value that it meets, so no file can change these. */
static const char *const fixed_options[] = {
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "NoHostAuthenticationForLocalhost=no",
    "LogLevel=ERROR",
    /* A clean stream to one command. */
    "RequestTTY=no",
    "EscapeChar=none",
    "RemoteCommand=none",
    "SessionType=default",
    "StdinNull=no",
    "ForkAfterAuthentication=no",
    "PermitLocalCommand=no",
    /* Nothing leads back from the machine. */
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    "Tunnel=no",
    "GSSAPIDelegateCredentials=no",
    /* The user's own sessions must not come to depend on a process that we end. */
    "ControlMaster=no",
    "ConnectTimeout=20",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=4",
    NULL,
};

static char *find_config(const ProviderAccess *access, GError **error)
{
    const char *given = access->settings->remote.ssh.config;
    const char *home = variable_real_home(access->variables);
    g_autofree char *path = home && g_str_has_prefix(given, "~/")
                                ? g_build_filename(home, given + 2, NULL)
                                : g_strdup(given);
    if (g_path_is_absolute(path) && g_access(path, R_OK) == 0)
        return g_steal_pointer(&path);
    fail(error, ERROR_INVALID,
         "cannot read %s. Set [ssh] config to a file's whole path, or leave it out", path);
    return NULL;
}

SshClient *ssh_client_new(const ProviderAccess *access, GError **error)
{
    g_autofree char *program = program_find("ssh", variable_get(access->variables, "PATH"));
    if (!program) {
        fail(error, ERROR_NOT_FOUND, "ssh is not on your PATH. Install OpenSSH's client");
        return NULL;
    }
    char *config = NULL;
    if (access->settings->remote.ssh.config && !(config = find_config(access, error)))
        return NULL;
    SshClient *client = g_new(SshClient, 1);
    *client = (SshClient){g_steal_pointer(&program), config, g_new0(char *, 1)};
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++) {
        const char *value = variable_get(access->variables, passed_on[i]);
        if (value)
            variable_set(&client->environment, passed_on[i], value);
    }
    return client;
}

void ssh_client_free(SshClient *client)
{
    if (!client)
        return;
    g_free(client->program);
    g_free(client->config);
    g_strfreev(client->environment);
    g_free(client);
}

/* Between single quotes, shells differ only over backslashes, line ends and exclamation marks. So
 * those travel as numbers, which printf turns back. */
char *ssh_command(const char *script, bool uses_sudo)
{
    GString *line = g_string_new(NULL);
    g_string_printf(line, "exec /bin/sh -c 'exec %s/bin/sh -c \"$(printf %%b \"$0\")\"' '",
                    uses_sudo ? "sudo -n " : "");
    for (const char *at = script; *at; at++) {
        if (g_ascii_isprint(*at) && !strchr("'\\!", *at))
            g_string_append_c(line, *at);
        else
            g_string_append_printf(line, "\\0%03o", (guchar)*at);
    }
    return g_string_free(g_string_append_c(line, '\''), FALSE);
}

static Duct *start(const SshLogin *login, const char *script, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, login->client->program);
    if (login->client->config)
        g_strv_builder_add_many(words, "-F", login->client->config, NULL);
    for (const char *const *option = fixed_options; *option; option++)
        g_strv_builder_add_many(words, "-o", *option, NULL);
    for (const char *const *option = login->options; option && *option; option++)
        g_strv_builder_add_many(words, "-o", *option, NULL);
    g_autofree char *announced = g_strconcat("echo " STARTED "\n", script, NULL);
    g_autofree char *command = ssh_command(announced, login->uses_sudo);
    g_strv_builder_add_many(words, "--", login->host, command, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    ChildSpec spec = {(const char *const *)argv, (const char *const *)login->client->environment,
                      login->folder};
    return duct_to_child(&spec, error);
}

/* The first that ssh's words hold decides. */
static bool fail_login(const SshLogin *login, const char *printed, GError **error)
{
    const struct {
        const char *words;
        ErrorCode code;
        const char *cause, *cure;
    } causes[] = {
        {"IDENTIFICATION HAS CHANGED", ERROR_FORBIDDEN, "its host key is not the known one",
         login->cures.changed_key},
        {"Host key verification failed", ERROR_FORBIDDEN, "its host key is not known",
         login->cures.unknown_key},
        {"Permission denied \\(|Too many authentication", ERROR_FORBIDDEN, NULL,
         login->cures.refused_key},
        {"Could not resolve|invalid characters", ERROR_INVALID, NULL, "Check the host's name"},
        {"[Bb]ad configuration|Bad owner", ERROR_INVALID, NULL,
         "Check ssh's configuration, and that it is OpenSSH 8.7 or later"},
        {"connect to host|[Cc]onnection|kex_exchange|not responding|Broken pipe|^\\s*$",
         ERROR_UNAVAILABLE, NULL, login->cures.no_answer},
        {"", ERROR_FAILED, NULL, "The login must be able to run /bin/sh"},
    };
    size_t i = 0;
    while (!g_regex_match_simple(causes[i].words, printed, G_REGEX_RAW, 0))
        i++;
    g_autofree char *words = last_words(causes[i].cause ? causes[i].cause : printed);
    return fail(error, causes[i].code, "cannot log in to %s: %s. %s", login->host,
                *words ? words : "ssh ended without a word", causes[i].cure);
}

static bool await_start(const SshLogin *login, Duct *duct, const Wait *wait, GError **error)
{
    g_autoptr(GString) banner = g_string_new(NULL);
    if (duct_skip_to(duct, STARTED "\n", banner, wait))
        return true;
    if (errno == EMSGSIZE)
        return fail(error, ERROR_FAILED,
                    "the login on %s prints without end. Check its shell's start-up files",
                    login->host);
    return errno == EPIPE ? fail_login(login, banner->str, error)
                          : fail_errno(error, "cannot log in to %s", login->host);
}

Duct *ssh_run(const SshLogin *login, const char *script, const Wait *wait, GError **error)
{
    g_autoptr(Duct) duct = start(login, script, error);
    return duct && await_start(login, duct, wait, error) ? g_steal_pointer(&duct) : NULL;
}

char **ssh_ask(const SshLogin *login, const char *script, const Wait *wait, GError **error)
{
    g_autofree char *whole = g_strdup_printf("(%s\n) 2>&1 </dev/null && echo " SUCCEEDED, script);
    g_autoptr(Duct) duct = ssh_run(login, whole, wait, error);
    g_autoptr(GString) printed = duct ? duct_converse(duct, NULL, wait, error) : NULL;
    if (!printed)
        return NULL;
    char *end = strstr(printed->str, SUCCEEDED "\n");
    if (end) {
        *end = '\0';
        return printed_lines(printed->str);
    }
    g_autofree char *words = last_words(printed->str);
    fail(error, ERROR_FAILED, "on %s: %s", login->host, *words ? words : "the connection was cut");
    return NULL;
}
