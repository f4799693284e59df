#include "repo/remote.h"

#include <string.h>

#include "base/variables.h"

/* A server that says nothing is given up on. One that is sending has as long as any run of git. */
#define LISTING_TIMEOUT_MS 30000
#define STALLED_SECONDS "120"
#define SSH_OPTIONS " -o BatchMode=yes -o ConnectTimeout=20 -o ServerAliveInterval=20"

#define SAID_MAX 1500
#define TOKEN_USER "x-access-token"
/* The variables' names do not begin with GIT_, since git-lfs writes all those into its logs. */
#define TOKEN_HELPER                                                                               \
    "!f() { test \"$1\" != get || printf 'username=%s\\npassword=%s\\n' "                          \
    "\"$PADDOCK_GIT_USER\" \"$PADDOCK_GIT_PASSWORD\"; }; f"
#define FOLDER_SETTINGS "^(credential|http|lfs|ssh|safe)\\.|^core\\.sshcommand$"

#define CREDENTIAL_CURE "Check your git credentials for it, or set " TOKEN_VARIABLE
#define TOKEN_CURE "Store a token for it with `paddock key set git URL`, or give one"
#define SILENCE_CURE "Check the URL and your network, and try again"

/* The first that git's words hold decides. */
static const struct {
    const char *words;
    ErrorCode code;
    const char *cure;
} causes[] = {
    {"No space left", ERROR_NO_SPACE, "Free some space and try again"},
    {"Host key verification failed", ERROR_FORBIDDEN,
     "Connect to that host once with ssh, to check its key"},
    {"Permission denied (", ERROR_FORBIDDEN, "Check that ssh has your key, with `ssh-add -l`"},
    {"Authentication failed", ERROR_FORBIDDEN, CREDENTIAL_CURE},
    {"terminal prompts disabled", ERROR_FORBIDDEN, CREDENTIAL_CURE},
    {"returned error: 403", ERROR_FORBIDDEN, CREDENTIAL_CURE},
    {"returned error: 30", ERROR_NOT_FOUND,
     "It redirects, and a token is not sent on. Use the URL that it redirects to"},
    {"not found", ERROR_NOT_FOUND, "Check the URL, and that you may read it"},
    {"not appear to be a git repository", ERROR_NOT_FOUND, "Check the URL"},
    {"Could not resolve host", ERROR_NOT_FOUND, SILENCE_CURE},
    {"too slow", ERROR_TIMED_OUT, SILENCE_CURE},
    {"timed out", ERROR_TIMED_OUT, SILENCE_CURE},
    {"Failed to connect", ERROR_NOT_FOUND, SILENCE_CURE},
    {"Connection refused", ERROR_NOT_FOUND, SILENCE_CURE},
    {"", ERROR_FAILED, NULL},
};

void remote_free(Remote *remote)
{
    if (!remote)
        return;
    url_free(remote->url);
    g_free(remote->token);
    g_strfreev(remote->environment);
    g_free(remote);
}

/* By variables, which unlike arguments no other user can read. */
static void add_setting(Remote *remote, const char *key, const char *value)
{
    const char *so_far = g_environ_getenv(remote->environment, "GIT_CONFIG_COUNT");
    guint64 count = so_far ? g_ascii_strtoull(so_far, NULL, 10) : 0;
    g_autofree char *key_name = g_strdup_printf("GIT_CONFIG_KEY_%u", (guint)count);
    g_autofree char *value_name = g_strdup_printf("GIT_CONFIG_VALUE_%u", (guint)count);
    g_autofree char *next = g_strdup_printf("%u", (guint)count + 1);
    variable_set(&remote->environment, key_name, key);
    variable_set(&remote->environment, value_name, value);
    variable_set(&remote->environment, "GIT_CONFIG_COUNT", next);
}

/* Git runs in our own repositories, so what it would have found in the checkout is carried over,
 * in place of the files that it came from. */
static bool take_folder_settings(Remote *remote, const Git *user, GError **error)
{
    g_autoptr(GString) records =
        git_output(user, STRV("config", "-z", "--get-regexp", FOLDER_SETTINGS),
                   &(GitIo){.may_say_no = true}, error);
    const char *record;
    for (gsize at = 0; records && (record = string_next_record(records, &at));) {
        g_auto(GStrv) parts = g_strsplit(record, "\n", 2);
        add_setting(remote, parts[0], parts[1] ? parts[1] : "true");
    }
    variables_merge(&remote->environment,
                    STRV("GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"));
    return records != NULL;
}

/* Another program than OpenSSH takes other options. With no terminal it cannot prompt either. */
static bool set_ssh_command(Remote *remote, const Git *user, GError **error)
{
    const char *command = variable_get(user->variables, "GIT_SSH_COMMAND");
    g_autofree char *setting = NULL;
    if (!command && !git_ask(user, STRV("config", "core.sshCommand"), &setting, error))
        return false;
    command = command ? command : setting;
    if (!command && !variable_get(user->variables, "GIT_SSH"))
        command = "ssh";
    if (command && g_regex_match_simple("^(\\S*/)?ssh(\\s|$)", command, G_REGEX_RAW, 0)) {
        g_autofree char *patient = g_strconcat(command, SSH_OPTIONS, NULL);
        variable_set(&remote->environment, "GIT_SSH_COMMAND", patient);
    }
    return true;
}

const char *remote_user(const Remote *remote)
{
    return remote->url->user ? remote->url->user : TOKEN_USER;
}

/* The empty value drops the person's own helpers for this host, which would store the token. */
static void offer_token(Remote *remote)
{
    const Url *url = remote->url;
    g_autofree char *key = g_strdup_printf("credential.%s://%s.helper", url->scheme, url->host);
    add_setting(remote, key, "");
    add_setting(remote, key, TOKEN_HELPER);
    add_setting(remote, "http.followRedirects", "false");
    variable_set(&remote->environment, "PADDOCK_GIT_USER", remote_user(remote));
    variable_set(&remote->environment, "PADDOCK_GIT_PASSWORD", remote->token);
}

static bool choose_token(Remote *remote, const char *given, GError **error)
{
    const Warrant *warrant = remote->access.warrant;
    remote->access.token = remote->token = url_is_web(remote->url) ? g_strdup(given) : NULL;
    if (remote->token && (!*remote->token || strpbrk(remote->token, "\r\n")))
        return fail(error, ERROR_INVALID, "a git token must be one line of text");
    return remote->token || !url_is_web(remote->url) ||
           warrant->find_token(warrant, remote->url, &remote->token, error);
}

static bool go_as_user(Remote *remote, GError **error)
{
    const Access *access = &remote->access;
    bool has_host = *remote->url->host;
    variable_set(&remote->environment, "GIT_ALLOW_PROTOCOL", has_host ? "https:http:ssh" : "file");
    Git user = {.variables = access->variables, .work_tree = access->folder, .wait = access->wait};
    return (!access->folder || take_folder_settings(remote, &user, error)) &&
           (!has_host || set_ssh_command(remote, &user, error));
}

/* Ssh and Kerberos find the account's credentials whatever HOME says. */
static bool go_confined(Remote *remote, GError **error)
{
    variables_merge(&remote->environment,
                    STRV("GIT_ALLOW_PROTOCOL=https:http", "GIT_CONFIG_NOSYSTEM=1",
                         "GIT_CONFIG_GLOBAL=/dev/null", "KRB5CCNAME=FILE:/nonexistent",
                         "KRB5_CLIENT_KTNAME=FILE:/nonexistent", "no_proxy=", "NO_PROXY="));
    add_setting(remote, "http.proxy", remote->access.warrant->proxy);
    add_setting(remote, "http.emptyAuth", "false");
    return url_check_web(remote->url->text, error);
}

Remote *remote_new(Url *url, const Access *access, GError **error)
{
    g_autoptr(Remote) remote = g_new0(Remote, 1);
    remote->url = url;
    remote->access = *access;
    remote->environment = g_strdupv((char **)access->variables);
    variables_merge(&remote->environment,
                    STRV("GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never"));
    if (!choose_token(remote, access->token, error) ||
        !(remote_is_confined(remote) ? go_confined : go_as_user)(remote, error))
        return NULL;
    add_setting(remote, "protocol.version", "2");
    add_setting(remote, "core.askPass", "");
    add_setting(remote, "http.lowSpeedLimit", "1");
    add_setting(remote, "http.lowSpeedTime", STALLED_SECONDS);
    if (remote->token)
        offer_token(remote);
    return g_steal_pointer(&remote);
}

Remote *remote_of_module(const Remote *parent, const char *text, GError **error)
{
    Url *url = url_of_module(parent->url, text, error);
    if (!url)
        return NULL;
    Access access = parent->access;
    if (!g_str_equal(url->scheme, parent->url->scheme) ||
        !g_str_equal(url->host, parent->url->host))
        access.token = NULL;
    return remote_new(url, &access, error);
}

/* On one line, without git's stock phrases, and without the token, which a server may echo. */
static char *tidy(const Remote *remote, GString *said)
{
    if (remote->token)
        g_string_replace(said, remote->token, "***", 0);
    g_autofree char *valid = g_utf8_make_valid(said->str, (gssize)said->len);
    g_auto(GStrv) lines = g_strsplit_set(valid, "\r\n", 0);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_strstrip(*line);
        if (g_regex_match_simple("^(hint:|remote:$|fatal: Could not read from|Please make sure|"
                                 "and the repository|error: failed to push|$)",
                                 *line, 0, 0))
            continue;
        const char *text = *line + (g_str_has_prefix(*line, "fatal: ") ? strlen("fatal: ") : 0);
        g_string_append_printf(kept, "%s%.*s", kept->len ? "; " : "",
                               (int)strlen(text) - g_str_has_suffix(text, "."), text);
    }
    return g_utf8_substring(kept->str, 0, MIN(g_utf8_strlen(kept->str, -1), SAID_MAX));
}

/* `usual` is the code for a cause that is not known. */
static bool explain(const Remote *remote, const char *action, GString *errors, ErrorCode usual,
                    GError **error)
{
    const Warrant *warrant = remote->access.warrant;
    if (warrant->proxy && !warrant->check_proxy(warrant, error))
        return fail_prefix(error, "cannot %s %s", action, remote->url->text);
    g_autofree char *said = tidy(remote, errors);
    size_t i = 0;
    while (!strstr(said, causes[i].words))
        i++;
    const char *cure = causes[i].cure;
    if (remote->token && g_strcmp0(cure, CREDENTIAL_CURE) == 0)
        cure = "Check the token, and what it is allowed";
    else if (warrant->proxy && g_strcmp0(cure, CREDENTIAL_CURE) == 0)
        cure = TOKEN_CURE;
    return fail(error, *causes[i].words ? causes[i].code : usual, "cannot %s %s: %s%s%s", action,
                remote->url->text, *said ? said : "git gave no reason", cure ? ". " : "",
                cure ? cure : "");
}

/* A failure of git's own only sets `io->said_no`. */
static GString *try_git(const Remote *remote, const char *git_dir, const Wait *wait,
                        const char *const *arguments, GitIo *io, GError **error)
{
    Git git = {
        .variables = (const char *const *)remote->environment, .git_dir = git_dir, .wait = wait};
    g_autoptr(GError) cause = NULL;
    GString *output = git_output(&git, arguments, io, &cause);
    if (error_is(cause, ERROR_TIMED_OUT))
        fail(error, ERROR_TIMED_OUT, "%s did not answer in time. " SILENCE_CURE, remote->url->text);
    else if (cause)
        fail_with(error, &cause);
    return output;
}

bool remote_run(const Remote *remote, const char *git_dir, const char *action,
                const char *const *arguments, GError **error)
{
    g_autoptr(GString) errors = g_string_new(NULL);
    GitIo io = {.errors = errors};
    g_autoptr(GString) output =
        try_git(remote, git_dir, remote->access.wait, arguments, &io, error);
    return output && (!io.said_no || explain(remote, action, errors, ERROR_FAILED, error));
}

static void read_ref(GHashTable *refs, const char *value, char *name)
{
    if (g_str_has_prefix(value, "ref: ") && g_str_equal(name, "HEAD"))
        g_hash_table_replace(refs, g_strdup(REMOTE_DEFAULT), g_strdup(value + strlen("ref: ")));
    /* What a tag points to comes straight after the tag. */
    if (git_is_id(value))
        g_hash_table_replace(refs, g_strndup(name, strcspn(name, "^")), g_strdup(value));
}

GHashTable *remote_list(const Remote *remote, bool with_tags, GError **error)
{
    const char *url = remote->url->text;
    Wait wait = wait_within(remote->access.wait, LISTING_TIMEOUT_MS);
    g_autoptr(GString) errors = g_string_new(NULL);
    GitIo io = {.errors = errors};
    g_autoptr(GString) output = try_git(
        remote, NULL, &wait,
        with_tags ? STRV("ls-remote", "--symref", url, "HEAD", "refs/heads/*", "refs/tags/*")
                  : STRV("ls-remote", "--heads", url),
        &io, error);
    if (!output || (io.said_no && !explain(remote, "read", errors, ERROR_NOT_FOUND, error)))
        return NULL;
    GHashTable *refs = string_map_new();
    for (char *rest = output->str, *name; (name = strsep(&rest, "\n"));) {
        const char *value = strsep(&name, "\t");
        if (name)
            read_ref(refs, value, name);
    }
    return refs;
}

const char *remote_tip(GHashTable *refs, const char *branch)
{
    g_autofree char *ref = g_strconcat(BRANCH_PREFIX, branch, NULL);
    return branch ? g_hash_table_lookup(refs, ref) : NULL;
}

bool remote_push(const Remote *remote, const Repo *repo, const char *commit, const char *branch,
                 GError **error)
{
    const char *url = remote->url->text;
    g_autofree char *refspec = g_strconcat(commit, ":" BRANCH_PREFIX, branch, NULL);
    g_autoptr(GString) errors = g_string_new(NULL);
    GitIo io = {.errors = errors};
    g_autoptr(GString) output =
        try_git(remote, repo->drafts, remote->access.wait,
                STRV("push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-signed",
                     "--recurse-submodules=no", url, refspec),
                &io, error);
    if (!output || !io.said_no)
        return output != NULL;
    if (strstr(output->str, "\t[rejected]"))
        return fail(error, ERROR_CONFLICT, "%s at %s has commits that the draft lacks", branch,
                    url);
    const char *verdict = strstr(output->str, "\t[remote rejected]");
    if (!verdict)
        return explain(remote, "push to", errors, ERROR_FAILED, error);
    g_string_append_printf(errors, "\n%.*s", (int)strcspn(verdict, "\n"), verdict);
    g_autofree char *said = tidy(remote, errors);
    return fail(error, ERROR_FORBIDDEN, "%s refused the push to %s: %s", url, branch, said);
}
