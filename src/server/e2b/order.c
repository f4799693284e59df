#include "server/e2b/order.h"

#include "engine/term.h"
#include "server/e2b/fields.h"

#define EVERYWHERE "0.0.0.0/0"

static const Param order_fields[] = {
    {"templateID", PARAM_TEXT},
    {"timeout", PARAM_COUNT},
    {"metadata", PARAM_OBJECT},
    {"envVars", PARAM_OBJECT},
    {"autoPause", PARAM_FLAG},
    {"autoPauseMemory", PARAM_FLAG},
    {"autoResume", PARAM_OBJECT},
    {"allow_internet_access", PARAM_FLAG},
    {"network", PARAM_OBJECT},
    {"secure", PARAM_FLAG},
    {0},
};

/* No port is ever public, so allowPublicTraffic has nothing to change. */
static const Param network_fields[] = {
    {"allowOut", PARAM_LIST}, {"denyOut", PARAM_LIST}, {"allowPublicTraffic", PARAM_FLAG}, {0}};

/* Any other field may ask for a protection, and so is not passed over. */
static bool check_all(json_t *object, const Param *fields, GError **error)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const Param *field = fields;
        while (field->name && !g_str_equal(field->name, name))
            field++;
        if (!field->name && !fields_is_blank(value))
            return fail_unsupported(error, "the option \"%.64s\"", name);
    }
    return fields_check(object, fields, error);
}

/* As at E2B, what is allowed by name prevails over a denial of everything. */
static bool read_network(json_t *body, json_t *workspace, GError **error)
{
    json_t *network = json_object_get(body, "network");
    json_t *allowed = json_object_get(network, "allowOut");
    const json_t *denied = json_object_get(network, "denyOut");
    if (!check_all(network, network_fields, error))
        return false;
    bool denies_all = json_list_has(denied, EVERYWHERE);
    if (json_array_size(denied) && !denies_all)
        return fail_unsupported(error, "a denyOut without " EVERYWHERE ". It goes by names alone");
    for (size_t i = 0; i < json_array_size(allowed); i++) {
        const char *host = json_string_value(json_array_get(allowed, i));
        if (!host)
            return fail(error, ERROR_INVALID, "\"allowOut\" must be a list of strings");
        if (strchr(host, '/') || (g_str_is_ascii(host) && g_hostname_is_ip_address(host)))
            return fail_unsupported(error, "the address %.64s in allowOut. Name the host", host);
    }
    if (json_array_size(allowed))
        json_object_set(workspace, "allow", allowed);
    json_object_set_new(
        workspace, "no_network",
        json_boolean(denies_all || json_is_false(json_object_get(body, "allow_internet_access"))));
    return true;
}

bool order_read_seconds(const json_t *body, json_int_t usual, json_t *term, GError **error)
{
    json_int_t seconds = json_get_integer(body, "timeout");
    json_object_set_new(term, "seconds", json_integer(seconds ? seconds : usual));
    return fields_check(body, PARAMS({"timeout", PARAM_COUNT, !usual}), error) &&
           (seconds <= TERM_SECONDS_MAX ||
            fail(error, ERROR_INVALID, "\"timeout\" can be %d seconds at most", TERM_SECONDS_MAX));
}

static bool read_term(json_t *body, json_t *term, GError **error)
{
    json_t *metadata = json_object_get(body, "metadata");
    const json_t *resumption = json_object_get(body, "autoResume");
    const char *expiry = !json_get_flag(body, "autoPause")                         ? "end"
                         : json_is_false(json_object_get(body, "autoPauseMemory")) ? "release"
                                                                                   : "pause";
    json_object_update_new(term,
                           json_pack("{ss sb sO?}", "on_expiry", expiry, "wakes",
                                     json_get_flag(resumption, "enabled"), "labels", metadata));
    return order_read_seconds(body, USUAL_SECONDS, term, error) &&
           term_check_labels(metadata, "metadata", error);
}

bool order_read(json_t *body, json_t *workspace, json_t *term, GError **error)
{
    if (!check_all(body, order_fields, error))
        return false;
    json_object_update_new(workspace, json_pack("{sb sb}", "empty", true, "plain_user", true));
    if (!json_has_string(body, "templateID", BASE_TEMPLATE))
        json_object_set(workspace, "image", json_object_get(body, "templateID"));
    return read_network(body, workspace, error) && read_term(body, term, error) &&
           fields_put_variables(workspace, json_object_get(body, "envVars"), "envVars", error);
}
