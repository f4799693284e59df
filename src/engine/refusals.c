#include "engine/refusals.h"

#include "base/settings.h"

static const struct {
    const char *reason, *why;
    bool can_be_allowed;
} verdicts[] = {
    [VERDICT_ALLOWED] =
        {"other_name",
         "what was sent did not ask for that name, by TLS on port 443 or by HTTP on port 80"},
    [VERDICT_NOT_LISTED] = {"not_listed", "it is not an allowed host", true},
    [VERDICT_PORT_NOT_LISTED] = {"port_not_listed", "that port is not allowed", true},
    [VERDICT_BARE_ADDRESS] = {"bare_address", "only names can be allowed, and not addresses"},
    [VERDICT_NOT_A_NAME] = {"not_a_name", "that is no host's name"},
    [VERDICT_MODEL_HOST] = {"model_provider",
                            "models are reached only through the gateway, at $ANTHROPIC_BASE_URL"},
    [VERDICT_PRIVATE] = {"private_address", "it has a private address. If it is yours, add it to "
                                            "`internal` under [network] in " SETTINGS_FILE},
    [VERDICT_METADATA] = {"metadata_address",
                          "link-local and cloud metadata addresses are never allowed"},
};

/* The host is a normal name if it can be allowed, and so needs no quotes in a shell. */
static char *cure_for(const Asker *asker, const Incident *incident, const char *place)
{
    if (asker->is_sealed || !verdicts[incident->verdict].can_be_allowed)
        return NULL;
    return asker->workspace_name
               ? g_strdup_printf("paddock allow %s %s", asker->workspace_name, place)
               : g_strconcat("--allow ", place, NULL);
}

void refusal_note(Journal *journal, const Asker *asker, const Incident *incident)
{
    g_autofree char *place = incident->port
                                 ? g_strdup_printf("%s:%u", incident->host, incident->port)
                                 : g_strdup(incident->host);
    json_t *details = json_pack("{so so}", "host", json_text(incident->host), "port",
                                incident->port ? json_integer(incident->port) : json_null());
    if (incident->failure) {
        g_autofree char *text = g_strdup_printf("Cannot reach %s: %s.", place, incident->failure);
        json_object_set_new(details, "text", json_text(text));
        journal_add(journal, "network.failed", details);
        return;
    }
    g_autofree char *cure = cure_for(asker, incident, place);
    const char *why =
        asker->is_sealed ? "the policy has deny_network" : verdicts[incident->verdict].why;
    const char *lead = asker->workspace_name ? " To allow it: " : " To allow it, run again with ";
    g_autofree char *text =
        g_strdup_printf("Refused %s: %s.%s%s", place, why, cure ? lead : "", cure ? cure : "");
    json_object_set_new(details, "reason", json_string(verdicts[incident->verdict].reason));
    json_object_set_new(details, "allow", json_text(cure));
    json_object_set_new(details, "text", json_text(text));
    journal_add(journal, "network.refused", details);
}
