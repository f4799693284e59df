#include "account/lending.h"

#include "base/variables.h"

/* Tools, the models and the way out. Nothing by which git could find a credential. */
static const char *const lent[] = {
    "PATH",           "RUSTUP_HOME",         "GH_HOST",
    "GITLAB_HOST",    "ANTHROPIC_API_KEY",   "ANTHROPIC_BASE_URL",
    "OPENAI_API_KEY", "OPENAI_BASE_URL",     PROXY_VARIABLES,
    "SSL_CERT_DIR",   CERTIFICATE_VARIABLES, NULL,
};

char **variables_for_team(const char *const *operators)
{
    char **variables = g_new0(char *, 1);
    variable_set(&variables, "HOME", "/nonexistent");
    if (variable_real_home(operators))
        variable_set(&variables, REAL_HOME_VARIABLE, variable_real_home(operators));
    for (const char *const *name = lent; *name; name++)
        if (variable_get(operators, *name))
            variable_set(&variables, *name, variable_get(operators, *name));
    return variables;
}
