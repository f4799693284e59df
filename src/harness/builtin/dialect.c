#include "harness/builtin/protocol.h"

/* Every model that has tools takes this. */
#define MODEST_OUTPUT_TOKENS 4096

static bool turn_on(bool *flag)
{
    bool was_on = *flag;
    *flag = true;
    return !was_on;
}

static bool rename_limit(Dialect *dialect, History *history)
{
    bool was_old = g_str_equal(dialect->limit_field, "max_tokens");
    dialect->limit_field = "max_completion_tokens";
    return was_old;
}

static bool lower_limit(Dialect *dialect, History *history)
{
    if (dialect->output_tokens <= MODEST_OUTPUT_TOKENS)
        return false;
    dialect->output_tokens = MAX(dialect->output_tokens / 2, MODEST_OUTPUT_TOKENS);
    return true;
}

static bool omit_usage(Dialect *dialect, History *history)
{
    return turn_on(&dialect->omits_usage);
}

static bool omit_caching(Dialect *dialect, History *history)
{
    return turn_on(&dialect->omits_caching);
}

static bool turn_reasoning_off(Dialect *dialect, History *history)
{
    return turn_on(&dialect->turns_reasoning_off);
}

static bool drop_reasoning(Dialect *dialect, History *history)
{
    return history_drop_reasoning(history);
}

static bool drop_images(Dialect *dialect, History *history)
{
    return history_drop_images(history);
}

static const struct {
    const char *pattern;
    bool (*adapt)(Dialect *dialect, History *history);
} remedies[] = {
    {"use .?max_completion_tokens", rename_limit},
    {"max_(completion_)?tokens", lower_limit},
    {"stream_options", omit_usage},
    {"cache_control", omit_caching},
    /* By Chat Completions, OpenAI's newer models take tools only so. */
    {"reasoning_effort", turn_reasoning_off},
    {"thinking|signature|reasoning", drop_reasoning},
    /* Or one picture would fail every later turn too. */
    {"image|vision|multimodal", drop_images},
};

bool dialect_adapt(Dialect *dialect, History *history, const char *complaint)
{
    for (size_t i = 0; i < G_N_ELEMENTS(remedies); i++)
        if (g_regex_match_simple(remedies[i].pattern, complaint, G_REGEX_CASELESS, 0) &&
            remedies[i].adapt(dialect, history))
            return true;
    return false;
}
