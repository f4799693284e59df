/* The variables in which agents look for a model key. Nobody can give a sandbox one of them. */
#pragma once

#include <stdbool.h>

#include "base/string_sets.h"

static inline bool variable_is_model_key(const char *name)
{
    return g_strv_contains(STRV("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
                                "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "OPENAI_API_KEY"),
                           name);
}
