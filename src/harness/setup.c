#include "harness/setup.h"

json_t *setup_mcp_arguments(const AgentOptions *options)
{
    return json_pack("[ss]", "mcp", options->file_key);
}

void setup_keys(const AgentOptions *options, char ***environment)
{
    for (const VendorFacts *facts = vendors; facts < vendors + VENDORS; facts++) {
        if (options->management->has_own_login) {
            *environment = g_environ_unsetenv(*environment, facts->key_variable);
            *environment = g_environ_unsetenv(*environment, facts->url_variable);
        } else {
            variable_set(environment, facts->key_variable, options->token);
        }
    }
}

void setup_add_option(GStrvBuilder *argv, const char *name, const char *value)
{
    g_autofree char *option = value ? g_strconcat(name, value, NULL) : NULL;
    if (option)
        g_strv_builder_add(argv, option);
}

void setup_add_script(GStrvBuilder *argv, const char *script, const char *argument)
{
    g_autofree char *whole = g_strconcat(script, "\nshift; exec \"$@\"", NULL);
    g_strv_builder_add_many(argv, "sh", "-ec", whole, "sh", argument, NULL);
}

/* A token is renewed through the link, so every sandbox sees it at once. Signing in or out can
 * replace or remove the link itself, which is put right when the agent ends, or next starts. */
void setup_share_login(GStrvBuilder *argv, const char *file)
{
    g_strv_builder_add_many(
        argv, "sh", "-c",
        "own=$1 shared=" LOGIN_FOLDER "/${1##*/}; shift; mkdir -p \"${own%/*}\"\n"
        "share() { [ -L \"$own\" ] || { [ ! -f \"$own\" ] || mv -f \"$own\" \"$shared\"\n"
        "    ln -sf \"$shared\" \"$own\"; }; }\n"
        "share; trap : INT TERM HUP; \"$@\"; status=$?\n"
        "[ -L \"$own\" ] || [ -f \"$own\" ] || rm -f \"$shared\"; share; exit $status",
        "sh", file, NULL);
}
