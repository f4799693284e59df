/* An EC2 instance for each sandbox. */
#include "provider/ec2/instance.h"
#include "provider/ec2/login.h"

static Account *open_account(const ProviderAccess *access, const Wait *wait, GError **error)
{
    Ec2 *ec2 = ec2_open(access, wait, error);
    if (!ec2 || login_check(ec2, error))
        return (Account *)ec2;
    ec2_free(ec2);
    return NULL;
}

static void close_account(Account *account)
{
    ec2_free((Ec2 *)account);
}

static bool bring_up(const Ec2 *ec2, Record *record, const Order *order, bool may_start,
                     const Wait *wait, GError **error)
{
    g_autoptr(json_t) instance = instance_await(ec2, record->id, may_start, wait, error);
    return instance && login_await(ec2, record, instance, order, wait, error);
}

static bool launch(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    return instance_create((Ec2 *)account, record, order, wait, error) &&
           bring_up((Ec2 *)account, record, order, false, wait, error);
}

static bool find(Account *account, const Record *record, Presence *ret, const Wait *wait,
                 GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) instance = instance_describe((Ec2 *)account, record->id, wait, &cause);
    if (!instance && !error_is(cause, ERROR_NOT_FOUND))
        return fail_with(error, &cause);
    *ret = instance ? instance_presence(instance) : PRESENCE_GONE;
    return true;
}

static bool pause_machine(Account *account, const Record *record, const Wait *wait, GError **error)
{
    return instance_stop((Ec2 *)account, record->id, wait, error);
}

static bool resume(Account *account, Record *record, const Order *order, const Wait *wait,
                   GError **error)
{
    return bring_up((Ec2 *)account, record, order, true, wait, error);
}

static bool extend(Account *account, const Record *record, guint lease_seconds, const Wait *wait,
                   GError **error)
{
    return login_extend((Ec2 *)account, record, lease_seconds, wait, error);
}

static bool remove_machine(Account *account, const char *id, const Wait *wait, GError **error)
{
    return instance_terminate((Ec2 *)account, id, wait, error);
}

static json_t *list(Account *account, const Wait *wait, GError **error)
{
    return instances_list((Ec2 *)account, NULL, wait, error);
}

static Duct *run(Account *account, const Record *record, const char *script, const Wait *wait,
                 GError **error)
{
    return login_run((Ec2 *)account, record, script, wait, error);
}

/* It is not disposable, so that a workload never runs in the instance's own network. No security
 * group closes the metadata service or Amazon's DNS. */
const Driver ec2_driver = {
    .open = open_account,
    .close = close_account,
    .launch = launch,
    .find = find,
    .pause = pause_machine,
    .resume = resume,
    .extend = extend,
    .remove = remove_machine,
    .list = list,
    .run = run,
    .enforcement = {.cpus = "instance type", .memory = "instance type", .disk = "volume size"},
};
