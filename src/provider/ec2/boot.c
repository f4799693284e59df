#include "provider/ec2/boot.h"

#include <glib/gstdio.h>

#include "base/files.h"
#include "base/variables.h"
#include "provider/remote/printed.h"

#define HOST_KEY_FILE "host_key"
#define LIMIT "/run/paddock-limit"
/* Nobody can extend a lease until sshd is up. */
#define BOOT_SECONDS 600

/* It counts by the uptime, which no change of the clock moves. `shutdown +MINUTES` will not do: it
 * needs logind, which starts later than this, and for its last five minutes it bars the very login
 * that would put it off. Its arguments are the first lease, and the longest run. */
static const char watchdog[] =
    "tick() { read -r now _ </proc/uptime; now=${now%.*}; }\n"
    "tick; last=$((now + $2)); echo $((now + $1)) >" LIMIT ".end; echo $$ >" LIMIT ".pid\n"
    "while tick; read -r end <" LIMIT ".end; [ $now -lt \"$end\" ] && [ $now -lt $last ]; do\n"
    "    sleep 1\n"
    "done\n"
    "while :; do shutdown -h now || poweroff -f; sleep 60; done\n";

static char *boot_command(const Order *order)
{
    g_autofree char *quoted = g_shell_quote(watchdog);
    return g_strdup_printf(
        "printf %%s %s >" LIMIT "\n"
        "set -- /bin/sh " LIMIT " %u %u\n"
        "if [ -d /run/systemd/system ]; then\n"
        "    systemd-run --no-block --unit=paddock-limit -p OOMScoreAdjust=-1000 "
        "-p Restart=on-failure -p RestartSec=10 \"$@\"\n"
        "else\n"
        "    setsid \"$@\" </dev/null >/dev/null 2>&1 &\n"
        "fi\n",
        quoted, MAX(order->lease_seconds, BOOT_SECONDS), order->longest_seconds);
}

char *boot_lease_script(guint lease_seconds)
{
    return g_strdup_printf(
        "read -r pid 2>/dev/null <" LIMIT ".pid && kill -0 \"$pid\" ||\n"
        "    { echo 'its time limit is not running. The image must have cloud-init'; exit 1; }\n"
        "read -r now _ </proc/uptime\n"
        "echo $((${now%%.*} + %u)) >" LIMIT ".$$ && mv " LIMIT ".$$ " LIMIT ".end",
        lease_seconds);
}

/* Returns the text of a file in the record's folder, and removes it. */
static char *take_file(const Record *record, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(record->folder, name, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, error);
    g_unlink(path);
    return text;
}

/* Returns the public half. */
static char *make_key(const Ec2 *ec2, const Record *record, const char *name, const Wait *wait,
                      GError **error)
{
    const char *const *environment = (const char *const *)ec2->ssh->environment;
    g_autofree char *program = program_find("ssh-keygen", variable_get(environment, "PATH"));
    if (!program) {
        fail(error, ERROR_NOT_FOUND, "ssh-keygen is not on your PATH. Install OpenSSH's client");
        return NULL;
    }
    g_free(take_file(record, name, NULL));
    g_autoptr(GString) errors = g_string_new(NULL);
    ChildSpec spec = {STRV(program, "-q", "-t", "ed25519", "-N", "", "-C", "paddock", "-f", name),
                      environment,
                      record->folder,
                      {-1, -1, -1, -1}};
    ChildRun run = {.errors = errors};
    if (!child_run(&spec, &run, wait, error))
        return NULL;
    g_autofree char *words = last_words(errors->str);
    g_autofree char *public_name = g_strconcat(name, ".pub", NULL);
    char *text = run.status == 0 ? take_file(record, public_name, error) : NULL;
    if (run.status != 0)
        fail(error, ERROR_FAILED, "ssh-keygen failed: %s", words);
    return text ? g_strchomp(text) : NULL;
}

char *boot_prepare(const Ec2 *ec2, const Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    g_autofree char *client = make_key(ec2, record, CLIENT_KEY_FILE, wait, error);
    g_autofree char *host = client ? make_key(ec2, record, HOST_KEY_FILE, wait, error) : NULL;
    g_autofree char *host_secret = host ? take_file(record, HOST_KEY_FILE, error) : NULL;
    g_autofree char *pin = g_strconcat(record->name, " ", host, "\n", NULL);
    if (!host_secret || !file_write_in(record->folder, KNOWN_HOSTS_FILE, pin, error))
        return NULL;
    g_autofree char *command = boot_command(order);
    g_autofree char *admitted = g_strconcat("restrict ", client, NULL);
    g_autoptr(json_t) config = json_pack(
        "{s[s] s{ss ss} sb s[{ss ss ss s[s]}]}", "bootcmd", command, "ssh_keys", "ed25519_private",
        host_secret, "ed25519_public", host, "ssh_pwauth", false, "users", "name", BOOT_USER,
        "shell", "/bin/sh", "sudo", "ALL=(ALL) NOPASSWD:ALL", "ssh_authorized_keys", admitted);
    /* JSON is YAML. */
    g_autofree char *line = json_to_line(config);
    g_autofree char *text = g_strconcat("#cloud-config\n", line, "\n", NULL);
    return g_base64_encode((const guchar *)text, strlen(text));
}
