/* What the agents' command lines and managed settings have in common. */
#pragma once

#include "base/variables.h"
#include "harness/harness.h"
#include "wire/guest_protocol.h"

#define GATEWAY_URL "http://127.0.0.1:" G_STRINGIFY(SANDBOX_PORT)

/* Agents take any status but 2 for consent, even that of a hook that could not start. */
#define HOOK_COMMAND SANDBOX_GUEST " hook || exit 2"
/* Longer than the hook waits by itself, since a hook that is ended counts as consent too. */
#define HOOK_TIMEOUT_SECONDS 120

/* An agent prefers a key to its login. */
static inline void setup_forget_gateway(char ***environment)
{
    for (const char *const *name =
             STRV("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL");
         *name; name++)
        *environment = g_environ_unsetenv(*environment, *name);
}

/* Adds `name` and `value` as one argument, unless `value` is NULL. */
static inline void setup_add_option(GStrvBuilder *argv, const char *name, const char *value)
{
    g_autofree char *option = value ? g_strconcat(name, value, NULL) : NULL;
    if (option)
        g_strv_builder_add(argv, option);
}

/* Begins a command line that runs `script` first. It finds the next `count` arguments as $1 and
 * so on, and the rest are the command. */
static inline void setup_add_script(GStrvBuilder *argv, const char *script, int count)
{
    g_autofree char *whole = g_strdup_printf("%s\nshift %d; exec \"$@\"", script, count);
    g_strv_builder_add_many(argv, "sh", "-ec", whole, "sh", NULL);
}
