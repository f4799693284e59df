#include "base/limits.h"

#include "base/string_sets.h"

static const char units[] = "KMGT";

bool size_parse(const char *text, guint64 *ret)
{
    g_autofree char *upper = g_ascii_strup(text, -1);
    g_autofree char *digits = g_strndup(upper, strspn(upper, G_CSET_DIGITS "."));
    char *end;
    double size = g_ascii_strtod(digits, &end);
    const char *rest = g_strstrip(upper + strlen(digits));
    const char *unit = *rest ? strchr(units, *rest) : NULL;
    for (const char *each = units; unit && each <= unit; each++)
        size *= 1024;
    if (!*digits || *end || size > (double)SIZE_MOST ||
        !g_strv_contains(unit ? STRV("", "B", "I", "IB") : STRV("", "B"), unit ? rest + 1 : rest))
        return false;
    *ret = (guint64)size;
    return true;
}

char *size_text(guint64 size)
{
    double amount = (double)size;
    size_t unit = 0;
    for (; amount >= 1024 && unit < strlen(units); unit++)
        amount /= 1024;
    return unit ? g_strdup_printf("%.4g%c", amount, units[unit - 1])
                : g_strdup_printf("%.0f bytes", amount);
}

/* As in "enforced: cpus 2 (cgroup), memory 2G (cgroup)". Nothing if no limit is of that kind. */
static void append_limits(GString *text, const json_t *limits, bool are_enforced)
{
    const char *before = are_enforced ? "enforced:" : text->len ? "; best effort:" : "best effort:";
    for (const char *const *name = STRV("cpus", "memory", "processes", "disk"); *name; name++) {
        const json_t *limit = json_object_get(limits, *name);
        if (!limit || json_get_flag(limit, "enforced") != are_enforced)
            continue;
        double value = json_number_value(json_object_get(limit, "value"));
        bool is_size = g_strv_contains(STRV("memory", "disk"), *name);
        g_autofree char *amount =
            is_size ? size_text((guint64)value) : g_strdup_printf("%g", value);
        g_string_append_printf(text, "%s %s %s (%s)", before, *name, amount,
                               json_get_string(limit, "by"));
        before = ",";
    }
}

char *limits_text(const json_t *limits)
{
    GString *text = g_string_new(NULL);
    append_limits(text, limits, true);
    append_limits(text, limits, false);
    return g_string_free(text, FALSE);
}
