#include "provider/ec2/login.h"

#include "provider/ec2/boot.h"
#include "provider/ec2/instance.h"

#define LOOKUP_MS 10000
/* From sshd's first answer until cloud-init must have put the keys and the user in place. */
#define SETUP_MS 90000
/* The lease is next renewed once the guest has been copied in. */
#define HANDOVER_SECONDS 60
#define NOT_OURS "Its image must have cloud-init, and [ec2] address must lead to that very instance"

/* Only this host key will do, whatever [ssh] config says. */
static const char *const fixed_options[] = {
    "User=" BOOT_USER,
    "IdentityFile=" CLIENT_KEY_FILE,
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "PreferredAuthentications=publickey",
    "UserKnownHostsFile=" KNOWN_HOSTS_FILE,
    "GlobalKnownHostsFile=/dev/null",
    "KnownHostsCommand=none",
    "HostKeyAlgorithms=ssh-ed25519",
    "VerifyHostKeyDNS=no",
    "UpdateHostKeys=no",
    "CheckHostIP=no",
    "ControlPath=none",
    NULL,
};

/* The member of an instance's description that [ec2] address means, or NULL if it is HOST:PORT. */
static const char *address_member(const Ec2 *ec2)
{
    if (g_str_equal(ec2->address, "public"))
        return "ipAddress";
    return g_str_equal(ec2->address, "private") ? "privateIpAddress" : NULL;
}

static bool split_address(const char *address, char **ret_host, char **ret_port)
{
    g_auto(GStrv) parts = g_regex_split_simple(
        "^(?|(\\w[\\w.-]*)|\\[([0-9a-fA-F:.]+)\\]):([0-9]+)\\z", address, G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3 ||
        !g_ascii_string_to_unsigned(parts[2], 10, 1, G_MAXUINT16, NULL, NULL))
        return false;
    *ret_host = g_strdup(parts[1]);
    *ret_port = g_strdup(parts[2]);
    return true;
}

bool login_check(const Ec2 *ec2, GError **error)
{
    g_autofree char *host = NULL, *port = NULL;
    return (ec2->address && (address_member(ec2) || split_address(ec2->address, &host, &port))) ||
           fail(error, ERROR_INVALID, "[ec2] address must be public, private, or HOST:PORT");
}

static char *address_of(const Ec2 *ec2, const json_t *instance, const char *id, GError **error)
{
    if (!address_member(ec2))
        return g_strdup(ec2->address);
    const char *address = json_get_string(instance, address_member(ec2));
    if (instance_presence(instance) != PRESENCE_RUNNING)
        fail(error, ERROR_UNAVAILABLE, "the instance %s is not running", id);
    else if (!address || !g_hostname_is_ip_address(address))
        fail(error, ERROR_FAILED,
             "the instance %s has no %s address. Change [ec2] address or subnet", id, ec2->address);
    else
        return g_strconcat(address, ":22", NULL);
    return NULL;
}

/* The address is a stranger's once the instance has stopped, so EC2 is asked each time. The one
 * that was noted serves while EC2 does not answer, so that a lease does not run out over that. */
static char *current_address(const Ec2 *ec2, const Record *record, const Wait *wait, GError **error)
{
    if (!address_member(ec2))
        return g_strdup(ec2->address);
    g_autoptr(GError) cause = NULL;
    Wait brief = wait_within(wait, LOOKUP_MS);
    g_autoptr(json_t) instance = instance_describe(ec2, record->id, &brief, &cause);
    if (instance)
        return address_of(ec2, instance, record->id, error);
    const char *noted = json_get_string(record->facts, "address");
    if (noted && !error_is(cause, ERROR_CANCELLED))
        return g_strdup(noted);
    fail_with(error, &cause);
    return NULL;
}

static char **options_for(const Record *record, const char *address)
{
    g_autofree char *host = NULL, *port = NULL;
    split_address(address, &host, &port);
    g_autofree char *host_option = g_strconcat("HostName=", host, NULL);
    g_autofree char *port_option = g_strconcat("Port=", port, NULL);
    g_autofree char *alias_option = g_strconcat("HostKeyAlias=", record->name, NULL);
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();
    g_strv_builder_addv(options, (const char **)fixed_options);
    g_strv_builder_add_many(options, host_option, port_option, alias_option, NULL);
    return g_strv_builder_end(options);
}

/* To ssh the host is the instance's id, so `Host i-*` matches it, and a ProxyCommand has it as %n.
 */
static SshLogin login_with(const Ec2 *ec2, const Record *record, char **options)
{
    return (SshLogin){
        ec2->ssh,
        record->id,
        (const char *const *)options,
        record->folder,
        .uses_sudo = true,
        .cures = {NOT_OURS, NOT_OURS, NOT_OURS,
                  "Check that [ec2] ssh_from has your address, and that [ec2] address can be "
                  "reached from here"},
    };
}

static bool extend_at(const Ec2 *ec2, const Record *record, const char *address,
                      guint lease_seconds, const Wait *wait, GError **error)
{
    g_auto(GStrv) options = options_for(record, address);
    SshLogin login = login_with(ec2, record, options);
    g_autofree char *script = boot_lease_script(lease_seconds);
    g_auto(GStrv) lines = ssh_ask(&login, script, wait, error);
    return lines;
}

bool login_await(const Ec2 *ec2, Record *record, const json_t *instance, const Order *order,
                 const Wait *wait, GError **error)
{
    g_autofree char *address = address_of(ec2, instance, record->id, error);
    if (!address)
        return false;
    json_object_set_new(record->facts, "address", json_string(address));
    progress_tell(order->progress, "Waiting for %s to boot", record->id);
    guint lease_seconds = MAX(order->lease_seconds, HANDOVER_SECONDS);
    Wait patience = *wait;
    g_autoptr(GError) telling = NULL;
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL, end = NULL;
        if (extend_at(ec2, record, address, lease_seconds, wait, &cause))
            return true;
        if (error_is(cause, ERROR_INVALID) || error_is(cause, ERROR_CANCELLED))
            return fail_with(error, &cause);
        if (!error_is(cause, ERROR_UNAVAILABLE))
            patience = wait_within(&patience, SETUP_MS);
        /* That the last try ran out of time says less than why the one before it failed. */
        if (!telling || !error_is(cause, ERROR_TIMED_OUT)) {
            g_clear_error(&telling);
            telling = g_steal_pointer(&cause);
        }
        if (!rest_pause(&round, &patience, "the instance to boot", &end))
            return fail_with(error, error_is(end, ERROR_CANCELLED) ? &end : &telling);
    }
}

Duct *login_run(const Ec2 *ec2, const Record *record, const char *script, const Wait *wait,
                GError **error)
{
    g_autofree char *address = current_address(ec2, record, wait, error);
    if (!address)
        return NULL;
    g_auto(GStrv) options = options_for(record, address);
    SshLogin login = login_with(ec2, record, options);
    return ssh_run(&login, script, wait, error);
}

bool login_extend(const Ec2 *ec2, const Record *record, guint lease_seconds, const Wait *wait,
                  GError **error)
{
    g_autofree char *address = current_address(ec2, record, wait, error);
    return address && extend_at(ec2, record, address, lease_seconds, wait, error);
}
