/* A computer that the user has already. Each "machine" is a folder on it, and its id is its name.
 */
#include "provider/remote/printed.h"
#include "provider/remote/station.h"
#include "provider/ssh/transport.h"

typedef struct {
    Account account;
    SshClient *client;
    char *host;
    char *folder; /* This owner's, as one word of a shell's. */
} Ssh;

static char *folder_word(const char *folder, const char *owner)
{
    g_autofree char *path =
        g_build_filename(g_str_has_prefix(folder, "~/") ? folder + 2 : folder, owner, NULL);
    g_autofree char *quoted = g_shell_quote(path);
    return g_strconcat(g_path_is_absolute(path) ? "" : "\"$HOME\"/", quoted, NULL);
}

static void close_account(Account *account)
{
    Ssh *ssh = (Ssh *)account;
    ssh_client_free(ssh->client);
    g_free(ssh->host);
    g_free(ssh->folder);
    g_free(ssh);
}

static SshLogin login_of(const Account *account)
{
    const Ssh *ssh = (const Ssh *)account;
    return (SshLogin){
        ssh->client,
        ssh->host,
        .cures.unknown_key = "Connect to it once with ssh, to check its key",
        .cures.changed_key = "If you know why it changed, remove the old one with `ssh-keygen -R`, "
                             "and connect once with ssh",
        .cures.refused_key = "No password can be asked for. Check that ssh has your key, with "
                             "`ssh-add -l`",
        .cures.no_answer = "Check that it is up, and that ssh reaches it",
    };
}

/* The script finds this owner's folder in $all, and the machine's in $one. */
static char **ask(const Account *account, const char *name, const char *script, const Wait *wait,
                  GError **error)
{
    SshLogin login = login_of(account);
    g_autofree char *quoted = g_shell_quote(name);
    g_autofree char *whole =
        g_strdup_printf("all=%s; one=$all/%s\n%s", ((const Ssh *)account)->folder, quoted, script);
    return ssh_ask(&login, whole, wait, error);
}

static Account *open_account(const ProviderAccess *access, const Wait *wait, GError **error)
{
    const RemoteSettings *settings = &access->settings->remote;
    const char *host = access->argument ? access->argument : settings->ssh.host;
    if (!host || !*host) {
        fail(error, ERROR_INVALID, "no host is named. Use --provider ssh:HOST, or set [ssh] host");
        return NULL;
    }
    SshClient *client = ssh_client_new(access, error);
    if (!client)
        return NULL;
    Ssh *ssh = g_new0(Ssh, 1);
    ssh->client = client;
    /* `--provider ssh://HOST:PORT` is a URL that ssh takes. */
    ssh->host = g_strconcat(g_str_has_prefix(host, "//") ? "ssh:" : "", host, NULL);
    ssh->folder = folder_word(settings->ssh.folder, access->owner);
    /* A mistyped host must fail here, or it would leave the record of a machine to be looked for.
     */
    g_auto(GStrv) lines = ask(&ssh->account, "", ":", wait, error);
    if (!lines) {
        close_account(&ssh->account);
        return NULL;
    }
    ssh->account.place = g_strdup_printf("%s on %s", settings->ssh.folder, ssh->host);
    return &ssh->account;
}

static char *station_folder(Account *account, const Record *record)
{
    return g_strconcat(((Ssh *)account)->folder, "/", record->name, NULL);
}

static bool launch(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    g_auto(GStrv) lines = ask(account, record->name, "umask 077; mkdir -p \"$one\"", wait, error);
    return lines && record_set_id(record, record->name, error);
}

static bool find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                 GError **error)
{
    g_auto(GStrv) lines = ask(account, record->name, "[ ! -d \"$one\" ] || echo here", wait, error);
    if (lines)
        *ret =
            g_strv_contains((const char *const *)lines, "here") ? PRESENCE_RUNNING : PRESENCE_GONE;
    return lines;
}

static bool remove_machine(Account *account, const char *id, const Wait *wait, GError **error)
{
    if (!is_machine_name(id))
        return fail(error, ERROR_INVALID, "%s is not the name of a sandbox", id);
    g_autofree char *script = station_removal("\"$one\"");
    g_auto(GStrv) lines = ask(account, id, script, wait, error);
    return lines && (g_strv_contains((const char *const *)lines, STATION_DONE) ||
                     fail(error, ERROR_FAILED, "cannot remove %s from %s", id, account->place));
}

static json_t *list(Account *account, const Wait *wait, GError **error)
{
    g_auto(GStrv) lines = ask(account, "", "[ ! -d \"$all\" ] || ls \"$all\"", wait, error);
    return lines ? machines_named(lines) : NULL;
}

static Duct *run(Account *account, const Record *record, const char *script, const Wait *wait,
                 GError **error)
{
    SshLogin login = login_of(account);
    return ssh_run(&login, script, wait, error);
}

const Driver ssh_driver = {
    .open = open_account,
    .close = close_account,
    .launch = launch,
    .find = find,
    .remove = remove_machine,
    .list = list,
    .run = run,
    .station_folder = station_folder,
};
