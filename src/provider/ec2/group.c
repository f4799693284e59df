#include "provider/ec2/group.h"

#include <arpa/inet.h>

#include "base/string_sets.h"

#define SSH_PORT "22"
#define SETTLE_MS 60000
#define NAME_DIGITS 12

static char *block_parse(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    guint64 width = family == AF_INET6 ? 128 : 32, bits = width;
    guint8 bytes[16];
    if (!parts[0] || inet_pton(family, parts[0], bytes) != 1 ||
        (parts[1] && !g_ascii_string_to_unsigned(parts[1], 10, 0, width, &bits, NULL)))
        return NULL;
    for (guint64 bit = bits; bit < width; bit++)
        bytes[bit / 8] &= (guint8) ~(0x80 >> bit % 8);
    char address[INET6_ADDRSTRLEN];
    return g_strdup_printf("%s/%u", inet_ntop(family, bytes, address, sizeof address), (guint)bits);
}

json_t *blocks_parse(const char *list, GError **error)
{
    g_auto(GStrv) items = settings_list(list);
    g_autoptr(GHashTable) set = string_set_new();
    char **item = items;
    for (char *block; *item && (block = block_parse(*item)); item++)
        g_hash_table_add(set, block);
    if (*item || item == items) {
        fail(error, ERROR_INVALID,
             "set [ec2] ssh_from to the addresses that you connect from, such as 203.0.113.7 or "
             "10.0.0.0/16, or to 0.0.0.0/0 for any");
        return NULL;
    }
    g_autoptr(GPtrArray) sorted = string_set_sorted(set);
    json_t *blocks = json_array();
    for (guint i = 0; i < sorted->len; i++)
        json_array_append_new(blocks, json_string(sorted->pdata[i]));
    return blocks;
}

static char *find_network(const Ec2 *ec2, const Wait *wait, GError **error)
{
    g_autoptr(json_t) found =
        ec2->subnet ? ec2_describe(ec2, "DescribeSubnets",
                                   json_pack("{s[o]}", "SubnetId", json_text(ec2->subnet)),
                                   "subnetSet", wait, error)
                    : ec2_describe(ec2, "DescribeVpcs",
                                   json_pack("{s[o]}", "Filter", ec2_filter("is-default", "true")),
                                   "vpcSet", wait, error);
    const char *id = json_get_string(json_array_get(found, 0), "vpcId");
    if (found && !id)
        fail(error, ERROR_INVALID, "%s has no default VPC. Set [ec2] subnet", ec2->region);
    return g_strdup(id);
}

static char *create(const Ec2 *ec2, const char *network, const char *name, const Wait *wait,
                    GError **error)
{
    g_autoptr(json_t) parameters = json_pack(
        "{ss ss ss s[{ss s[{ss ss}]}]}", "GroupName", name, "VpcId", network, "GroupDescription",
        "Sandboxes of Paddock: ssh comes in, and nothing goes out", "TagSpecification",
        "ResourceType", "security-group", "Tag", "Key", LABEL_NAME, "Value", name);
    g_autoptr(json_t) made =
        ec2_call(ec2, &(AwsCall){"CreateSecurityGroup", parameters}, wait, error);
    const char *id = json_get_string(made, "groupId");
    if (made && !id)
        fail(error, ERROR_FAILED, "EC2 has not named the new security group");
    return g_strdup(id);
}

static char *find_or_create(const Ec2 *ec2, const char *network, const char *name, const Wait *wait,
                            GError **error)
{
    json_t *filters = json_pack("{s[oo]}", "Filter", ec2_filter("vpc-id", network),
                                ec2_filter("group-name", name));
    g_autoptr(json_t) found =
        ec2_describe(ec2, "DescribeSecurityGroups", filters, "securityGroupInfo", wait, error);
    const json_t *group = json_array_get(found, 0);
    if (!group)
        return found ? create(ec2, network, name, wait, error) : NULL;
    if (g_strcmp0(ec2_tag(group, LABEL_NAME), name) == 0 && json_get_string(group, "groupId"))
        return g_strdup(json_get_string(group, "groupId"));
    fail(error, ERROR_FORBIDDEN,
         "the security group %s lacks the tag " LABEL_NAME ", so it is not Paddock's. Delete it",
         name);
    return NULL;
}

/* The block that it lets ssh in from, or NULL if it does anything else. */
static const char *ssh_block(const json_t *rule)
{
    const char *block = json_get_string(rule, "cidrIpv4");
    if (!json_has_string(rule, "isEgress", "false") ||
        !json_has_string(rule, "ipProtocol", "tcp") ||
        !json_has_string(rule, "fromPort", SSH_PORT) || !json_has_string(rule, "toPort", SSH_PORT))
        return NULL;
    return block && *block ? block : json_get_string(rule, "cidrIpv6");
}

static bool revoke_rule(const Ec2 *ec2, const char *id, const json_t *rule, const Wait *wait,
                        GError **error)
{
    const char *action = json_has_string(rule, "isEgress", "true") ? "RevokeSecurityGroupEgress"
                                                                   : "RevokeSecurityGroupIngress";
    json_t *parameters = json_pack("{ss s[O*]}", "GroupId", id, "SecurityGroupRuleId",
                                   json_object_get(rule, "securityGroupRuleId"));
    return ec2_act(ec2, action, parameters, wait, error);
}

static bool admit(const Ec2 *ec2, const char *id, const char *block, const Wait *wait,
                  GError **error)
{
    bool is_v6 = strchr(block, ':');
    json_t *parameters =
        json_pack("{ss s[{ss ss ss s[{ss}]}]}", "GroupId", id, "IpPermissions", "IpProtocol", "tcp",
                  "FromPort", SSH_PORT, "ToPort", SSH_PORT, is_v6 ? "Ipv6Ranges" : "IpRanges",
                  is_v6 ? "CidrIpv6" : "CidrIp", block);
    return ec2_act(ec2, "AuthorizeSecurityGroupIngress", parameters, wait, error);
}

/* Succeeds only if there was nothing to mend. ERROR_CONFLICT asks for another look. */
static bool mend(const Ec2 *ec2, const char *id, const json_t *blocks, const Wait *wait,
                 GError **error)
{
    g_autoptr(json_t) rules =
        ec2_describe(ec2, "DescribeSecurityGroupRules",
                     json_pack("{s[o]}", "Filter", ec2_filter("group-id", id)),
                     "securityGroupRuleSet", wait, error);
    if (!rules)
        return false;
    g_autoptr(json_t) present = json_array();
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *block = ssh_block(json_array_get(rules, i));
        if (block && json_list_has(blocks, block))
            json_array_append_new(present, json_string(block));
        else if (!revoke_rule(ec2, id, json_array_get(rules, i), wait, error))
            return false;
    }
    for (size_t i = 0; i < json_array_size(blocks); i++) {
        const char *block = json_string_value(json_array_get(blocks, i));
        if (!json_list_has(present, block) && !admit(ec2, id, block, wait, error))
            return false;
    }
    return (json_array_size(present) == json_array_size(rules) &&
            json_array_size(present) == json_array_size(blocks)) ||
           fail(error, ERROR_CONFLICT, "the security group %s does not keep its rules", id);
}

/* Groups are named for their rules, so that engines with other settings do not undo each other's.
 * Another engine may be at the same work, and EC2 shows each change only after a while. */
char *group_prepare(const Ec2 *ec2, const Wait *wait, GError **error)
{
    g_autoptr(json_t) blocks = blocks_parse(ec2->ssh_from, error);
    g_autofree char *network = blocks ? find_network(ec2, wait, error) : NULL;
    if (!network)
        return NULL;
    g_autofree char *digest = json_digest(blocks);
    g_autofree char *name = g_strdup_printf("paddock-ssh-%.*s", NAME_DIGITS, digest);
    g_autofree char *id = NULL;
    Wait patience = wait_within(wait, SETTLE_MS);
    for (guint round = 0;;) {
        g_autoptr(GError) cause = NULL;
        if (!id)
            id = find_or_create(ec2, network, name, wait, &cause);
        if (id && mend(ec2, id, blocks, wait, &cause))
            return g_steal_pointer(&id);
        bool may_pass = error_is(cause, ERROR_CONFLICT) || error_is(cause, ERROR_NOT_FOUND);
        if (!may_pass || !rest_pause(&round, &patience, "", NULL)) {
            fail_with(error, &cause);
            return NULL;
        }
    }
}
