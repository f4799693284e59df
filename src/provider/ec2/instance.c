#include "provider/ec2/instance.h"

#include "provider/ec2/boot.h"
#include "provider/ec2/group.h"
#include "provider/ec2/shape.h"
#include "provider/remote/printed.h"

#define RETRY_MS 60000
#define REQUEST_MS 180000
/* How long EC2 is given to admit to a new instance that is to be removed. */
#define VISIBLE_MS 10000

static json_t *naming(const char *id)
{
    return json_pack("{s[s]}", "InstanceId", id);
}

static json_t *describe(const Ec2 *ec2, json_t *parameters, const Wait *wait, GError **error)
{
    g_autoptr(json_t) reservations =
        ec2_describe(ec2, "DescribeInstances", parameters, "reservationSet", wait, error);
    json_t *instances = reservations ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(reservations); i++)
        json_array_extend(instances,
                          json_object_get(json_array_get(reservations, i), "instancesSet"));
    return instances;
}

json_t *instance_describe(const Ec2 *ec2, const char *id, const Wait *wait, GError **error)
{
    g_autoptr(json_t) instances = describe(ec2, naming(id), wait, error);
    if (instances && json_array_size(instances) == 0)
        fail(error, ERROR_NOT_FOUND, "EC2 has no instance %s", id);
    return json_incref(json_array_get(instances, 0));
}

static bool is_in(const json_t *instance, const char *state)
{
    return json_has_string(json_object_get(instance, "instanceState"), "name", state);
}

Presence instance_presence(const json_t *instance)
{
    if (is_in(instance, "shutting-down") || is_in(instance, "terminated"))
        return PRESENCE_GONE;
    return is_in(instance, "stopping") || is_in(instance, "stopped") ? PRESENCE_RESTING
                                                                     : PRESENCE_RUNNING;
}

json_t *instances_list(const Ec2 *ec2, const char *name, const Wait *wait, GError **error)
{
    json_t *parameters =
        json_pack("{s[oo*] si}", "Filter", ec2_filter("tag:" LABEL_OWNER, ec2->account.owner),
                  name ? ec2_filter("tag:" LABEL_NAME, name) : NULL, "MaxResults", 500);
    g_autoptr(json_t) instances = describe(ec2, parameters, wait, error);
    json_t *machines = instances ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(instances); i++) {
        const json_t *instance = json_array_get(instances, i);
        const char *id = json_get_string(instance, "instanceId");
        if (id && ec2_tag(instance, LABEL_NAME) && instance_presence(instance) != PRESENCE_GONE &&
            g_strcmp0(ec2_tag(instance, LABEL_OWNER), ec2->account.owner) == 0)
            json_object_set_new(machines, id, json_string(ec2_tag(instance, LABEL_NAME)));
    }
    return machines;
}

static json_t *tags_for(const char *kind, const Ec2 *ec2, const Record *record)
{
    return json_pack("{ss s[{ssss} {ssss} {ssss}]}", "ResourceType", kind, "Tag", "Key", "Name",
                     "Value", record->name, "Key", LABEL_NAME, "Value", record->name, "Key",
                     LABEL_OWNER, "Value", ec2->account.owner);
}

static json_t *placement(const Ec2 *ec2, const char *group)
{
    if (!ec2->subnet)
        return json_pack("{s[s]}", "SecurityGroupId", group);
    return json_pack("{s[{si so s[s] sb sb}]}", "NetworkInterface", "DeviceIndex", 0, "SubnetId",
                     json_text(ec2->subnet), "SecurityGroupId", group, "DeleteOnTermination", true,
                     "AssociatePublicIpAddress", g_str_equal(ec2->address, "public"));
}

/* It has no role. cloud-init needs the metadata service, so that stays on, for one hop only. */
static json_t *request_for(const Ec2 *ec2, const Record *record, const Order *order,
                           const Wait *wait, GError **error)
{
    g_autoptr(json_t) shape = shape_choose(ec2, order, wait, error);
    g_autofree char *group = shape ? group_prepare(ec2, wait, error) : NULL;
    g_autofree char *user_data = group ? boot_prepare(ec2, record, order, wait, error) : NULL;
    if (!user_data)
        return NULL;
    json_t *request = json_pack(
        "{si si ss ss ss s{ss ss si} s[oo]}", "MinCount", 1, "MaxCount", 1, "ClientToken",
        record->name, "UserData", user_data, "InstanceInitiatedShutdownBehavior",
        order->is_lasting ? "stop" : "terminate", "MetadataOptions", "HttpEndpoint", "enabled",
        "HttpTokens", "required", "HttpPutResponseHopLimit", 1, "TagSpecification",
        tags_for("instance", ec2, record), tags_for("volume", ec2, record));
    json_object_update(request, shape);
    json_object_update_new(request, placement(ec2, group));
    return request;
}

/* After a cut, the ClientToken makes a second request harmless on EC2. Not all that imitates EC2
 * honours it, so the instance is first looked for by its tag. */
static char *request_once(const Ec2 *ec2, const Record *record, const json_t *request,
                          bool is_again, const Wait *wait, GError **error)
{
    g_autoptr(json_t) made =
        is_again ? instances_list(ec2, record->name, wait, error) : json_object();
    if (!made || json_object_size(made) > 0)
        return g_strdup(json_object_iter_key(json_object_iter(made)));
    Wait uncancelled = wait_for(REQUEST_MS, -1);
    g_autoptr(json_t) answer =
        ec2_call(ec2, &(AwsCall){"RunInstances", request, .is_once = true}, &uncancelled, error);
    const json_t *instance = json_array_get(json_object_get(answer, "instancesSet"), 0);
    if (answer && !json_get_string(instance, "instanceId"))
        fail(error, ERROR_UNAVAILABLE, "EC2 has not named the new instance");
    return g_strdup(json_get_string(instance, "instanceId"));
}

bool instance_create(const Ec2 *ec2, Record *record, const Order *order, const Wait *wait,
                     GError **error)
{
    g_autoptr(json_t) request = request_for(ec2, record, order, wait, error);
    if (!request)
        return false;
    progress_tell(order->progress, "Starting an EC2 %s in %s",
                  json_get_string(request, "InstanceType"), ec2->region);
    Wait patience = wait_within(wait, RETRY_MS);
    g_autoptr(GError) cut = NULL;
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        g_autofree char *id = request_once(ec2, record, request, round > 0, wait, &cause);
        if (id)
            return record_set_id(record, id, error);
        /* What is not found is a security group that is too new. */
        bool may_pass = error_is(cause, ERROR_UNAVAILABLE) || error_is(cause, ERROR_NOT_FOUND);
        /* However this ends, the caller must learn that an earlier request may have worked. */
        if (!may_pass || !rest_pause(&round, &patience, "", NULL))
            return fail_with(error, cut && error_is(cause, ERROR_CANCELLED) ? &cut : &cause);
        if (!cut && error_is(cause, ERROR_UNAVAILABLE))
            cut = g_steal_pointer(&cause);
    }
}

static void fail_ended(const json_t *instance, const char *id, GError **error)
{
    const char *reason = json_get_string(json_object_get(instance, "stateReason"), "message");
    g_autofree char *words = last_words(reason && *reason ? reason : "it gives no reason");
    fail(error, ERROR_FAILED, "EC2 did not bring up %s: %s", id, words);
}

/* A failure that may pass is left to the caller's next round. */
static bool start(const Ec2 *ec2, const char *id, const Wait *wait, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) parameters = naming(id);
    g_autoptr(json_t) answer =
        ec2_call(ec2, &(AwsCall){"StartInstances", parameters, .is_once = true}, wait, &cause);
    return answer || error_is(cause, ERROR_UNAVAILABLE) || error_is(cause, ERROR_CONFLICT) ||
           fail_with(error, &cause);
}

json_t *instance_await(const Ec2 *ec2, const char *id, bool may_start, const Wait *wait,
                       GError **error)
{
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(json_t) instance = instance_describe(ec2, id, wait, &cause);
        if (!instance && !error_is(cause, ERROR_NOT_FOUND)) {
            fail_with(error, &cause);
            return NULL;
        }
        if (is_in(instance, "running"))
            return g_steal_pointer(&instance);
        /* One that falls back from here has failed to start. */
        may_start = may_start && !is_in(instance, "pending");
        Presence presence = instance_presence(instance);
        if (presence == PRESENCE_GONE || (presence == PRESENCE_RESTING && !may_start)) {
            fail_ended(instance, id, error);
            return NULL;
        }
        if ((is_in(instance, "stopped") && !start(ec2, id, wait, error)) ||
            !rest_pause(&round, wait, "EC2 to start the instance", error))
            return NULL;
    }
}

/* EC2 stops charging as it begins to stop, and instance_await() sits out the rest. */
bool instance_stop(const Ec2 *ec2, const char *id, const Wait *wait, GError **error)
{
    if (!ec2_act(ec2, "StopInstances", naming(id), wait, error))
        return false;
    for (guint round = 0;;) {
        g_autoptr(json_t) instance = instance_describe(ec2, id, wait, error);
        if (!instance || instance_presence(instance) != PRESENCE_RUNNING)
            return instance;
        if (!rest_pause(&round, wait, "EC2 to stop the instance", error))
            return false;
    }
}

bool instance_terminate(const Ec2 *ec2, const char *id, const Wait *wait, GError **error)
{
    Wait patience = wait_for(VISIBLE_MS, wait->cancel_fd);
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL, end = NULL;
        if (ec2_act(ec2, "TerminateInstances", naming(id), wait, &cause))
            return true;
        if (!error_is(cause, ERROR_NOT_FOUND))
            return fail_with(error, &cause);
        if (!rest_pause(&round, &patience, "EC2 to find the instance", &end))
            return !error_is(end, ERROR_CANCELLED) || fail_with(error, &end);
    }
}
