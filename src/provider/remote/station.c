#include "provider/remote/station.h"

#include <sys/utsname.h>

#include "base/files.h"
#include "wire/station_protocol.h"

#define GREETING_MS 60000
#define INSTALL_ROUNDS 5
#define WORDS_MAX 600
#define OTHER_CPU "paddock-cpu "
#define READY "ready"

/* In tenths of a second. A container whose engine has died before installing anything ends too. */
#define ENTRY_PATIENCE "6000"

char *station_entry(guint16 port, guint patience_seconds)
{
    return g_strdup_printf("trap 'exit 1' TERM; n=0\n"
                           "until [ -e " STATION_FOLDER "/" READY " ]; do\n"
                           "    [ $((n += 1)) -le " ENTRY_PATIENCE " ] || exit 1; sleep 0.1\n"
                           "done\n"
                           "cd " STATION_FOLDER " && exec ./" STATION_GUEST " station %u %u",
                           port, patience_seconds);
}

char *station_removal(const char *folder)
{
    return g_strdup_printf("if [ -x %1$s/" STATION_GUEST " ]; then cd %1$s && ./" STATION_GUEST
                           " remove; else rm -rf -- %1$s; fi && echo " STATION_DONE,
                           folder);
}

static char *folder_of(Account *account, const Record *record)
{
    const Driver *driver = account->driver;
    return driver->station_folder ? driver->station_folder(account, record)
                                  : g_strdup(STATION_FOLDER);
}

static GString *execute(Account *account, const Record *record, const char *script, GBytes *input,
                        const Wait *wait, GError **error)
{
    if (account->driver->execute)
        return account->driver->execute(account, record, script, input, wait, error);
    g_autoptr(Duct) duct = account->driver->run(account, record, script, wait, error);
    return duct ? duct_converse(duct, input, wait, error) : NULL;
}

/* With nothing said, the stream was cut. */
static bool fail_saying(const char *action, const char *said, GError **error)
{
    size_t size = strlen(said);
    g_autofree char *words = g_utf8_make_valid(said + size - MIN(size, WORDS_MAX), -1);
    g_strstrip(g_strdelimit(words, "\r\n", ' '));
    return fail(error, *words ? ERROR_FAILED : ERROR_UNAVAILABLE, "cannot %s: %s", action,
                *words ? words : "the stream to the machine ended");
}

/* The secret comes on stdin, since a provider may log commands, and `ps` shows them. A machine that
 * has this guest already is not written to, since its disk may be full. */
static char *install_script(Account *account, const Record *record, const char *cpu,
                            const char *program, gsize size, guint patience_seconds)
{
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_MD5, (const guchar *)program, size);
    g_autofree char *stamp = g_strconcat("is-", digest, NULL);
    const Driver *driver = account->driver;
    g_autofree char *folder = folder_of(account, record);
    g_autofree char *start =
        driver->is_container ? g_strdup(": >" READY)
                             : g_strdup_printf("./" STATION_GUEST " station %u %u </dev/null",
                                               driver->dial ? STATION_PORT : 0, patience_seconds);
    return g_strdup_printf(
        SAFE_PATH
        "set -e; umask 022\n"
        "[ \"$(uname -m)\" = %1$s ] || { echo \"" OTHER_CPU "$(uname -m)\"; exit; }\n"
        "mkdir -p %2$s; cd %2$s; mkdir -p -m 700 " STATION_PRIVATE "\n"
        "read -r secret\n"
        "if [ -e %5$s ]; then head -c %3$zu >/dev/null; else\n"
        "    head -c %3$zu >new.$$; [ \"$(wc -c <new.$$)\" -eq %3$zu ] || { rm new.$$; exit 1; }\n"
        "    (umask 077; echo \"$secret\" >" STATION_SECRET ")\n"
        "    chmod 755 new.$$; rm -f is-*; mv new.$$ " STATION_GUEST "; : >%5$s\n"
        "fi\n"
        "%4$s\necho " STATION_DONE,
        cpu, folder, size, start, stamp);
}

/* `cpu` is as uname(1) has it. */
static GString *send_guest(Account *account, const Record *record, const char *cpu,
                           const char *name, guint patience_seconds, const Wait *wait,
                           GError **error)
{
    g_autofree char *programs = program_folder(), *guest = g_build_filename(programs, name, NULL);
    g_autofree char *program = NULL;
    gsize size;
    if (!g_file_get_contents(guest, &program, &size, NULL)) {
        fail(error, ERROR_FAILED,
             "the machine's processor is %s, and there is no guest for that at %s. Copy "
             "paddock-guest there from a build for it, or choose another machine",
             cpu, guest);
        return NULL;
    }
    GString *input = g_string_append_c(g_string_new(record->secret), '\n');
    g_autoptr(GBytes) bytes =
        g_string_free_to_bytes(g_string_append_len(input, program, (gssize)size));
    g_autofree char *script = install_script(account, record, cpu, program, size, patience_seconds);
    return execute(account, record, script, bytes, wait, error);
}

static bool install(Account *account, const Record *record, guint patience_seconds,
                    const Wait *wait, GError **error)
{
    struct utsname own;
    uname(&own);
    g_autoptr(GString) first =
        send_guest(account, record, own.machine, "paddock-guest", patience_seconds, wait, error);
    const char *other = first ? strstr(first->str, OTHER_CPU) : NULL;
    char cpu[32] = "";
    if (other)
        sscanf(other, OTHER_CPU "%31[a-z0-9_]", cpu);
    g_autofree char *name = g_strconcat("paddock-guest-", cpu, NULL);
    g_autoptr(GString) second =
        *cpu ? send_guest(account, record, cpu, name, patience_seconds, wait, error) : NULL;
    const GString *said = *cpu ? second : first;
    return said && (strstr(said->str, STATION_DONE "\n") ||
                    fail_saying("start the guest in the machine", said->str, error));
}

bool station_install(Account *account, const Record *record, guint patience_seconds,
                     const Wait *wait, GError **error)
{
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        if (install(account, record, patience_seconds, wait, &cause))
            return true;
        bool may_pass = error_is(cause, ERROR_UNAVAILABLE) || error_is(cause, ERROR_TOO_MANY);
        if (!may_pass || round == INSTALL_ROUNDS)
            return fail_with(error, &cause);
        if (!rest_pause(&round, wait, "the machine", error))
            return false;
    }
}

static bool await_greeting(Duct *duct, const Wait *wait, GError **error)
{
    Wait limit = wait_within(wait, GREETING_MS);
    g_autoptr(GString) said = g_string_new(NULL);
    if (duct_skip_to(duct, STATION_GREETING, said, &limit))
        return true;
    return errno == ECANCELED ? fail_errno(error, "waiting for the machine")
                              : fail_saying("reach the guest", said->str, error);
}

Duct *station_dial(Account *account, const Record *record, const Wait *wait, GError **error)
{
    const Driver *driver = account->driver;
    g_autofree char *folder = folder_of(account, record);
    g_autofree char *script = g_strdup_printf("cd %s && exec ./" STATION_GUEST " approach", folder);
    g_autoptr(Duct) duct = driver->dial ? driver->dial(account, record, wait, error)
                                        : driver->run(account, record, script, wait, error);
    return duct && await_greeting(duct, wait, error) ? g_steal_pointer(&duct) : NULL;
}

bool station_probe(Account *account, const Record *record, const char *address, guint16 port,
                   bool *ret_has_reached, const Wait *wait, GError **error)
{
    g_autofree char *folder = folder_of(account, record), *quoted = g_shell_quote(address);
    g_autofree char *script =
        g_strdup_printf("%s/" STATION_GUEST " probe %s %u", folder, quoted, port);
    g_autoptr(GString) said = execute(account, record, script, NULL, wait, error);
    if (!said)
        return false;
    *ret_has_reached = strstr(said->str, "reached\n") != NULL;
    return *ret_has_reached || strstr(said->str, "blocked\n") ||
           fail_saying("try the machine's network", said->str, error);
}
