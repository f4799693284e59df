#include "harness/harness.h"

#include "base/files.h"
#include "harness/claude.h"

const Harness *const harnesses[] = {&claude_harness, NULL};

const Harness *harness_find(const char *name, const Settings *settings, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; harnesses[i]; i++) {
        if (g_str_equal(harnesses[i]->name, name))
            return harnesses[i];
        g_string_append_printf(known, "%s%s", i ? ", " : "", harnesses[i]->name);
    }
    fail(error, ERROR_INVALID, "there is no harness called \"%s\". Choose from: %s", name,
         known->str);
    return NULL;
}

bool harness_check_installed(const Harness *harness, const char *search_path, GError **error)
{
    g_autofree char *program = program_find(harness->program, search_path);
    return program ||
           fail(error, ERROR_NOT_FOUND,
                "%s is not installed: there is no `%s` on your PATH. Install it with `%s`",
                harness->title, harness->program, harness->how_to_install);
}
