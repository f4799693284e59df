#include "engine/box_variables.h"

#include "base/variables.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define HOME_PATH SANDBOX_HOME "/.local/bin:" SANDBOX_HOME "/.cargo/bin:" SANDBOX_HOME "/go/bin"

static const char *const for_all[] = {"HOME=" SANDBOX_HOME, "LANG=C.UTF-8", NULL};

static const char *const for_builders[] = {"USER=root", "LOGNAME=root",
                                           "DEBIAN_FRONTEND=noninteractive", NULL};

/* What is installed "globally" goes to the sandbox's own home. */
static const char *const for_others[] = {
    "USER=" SANDBOX_USER,
    "LOGNAME=" SANDBOX_USER,
    "NPM_CONFIG_PREFIX=" SANDBOX_HOME "/.local",
    "PNPM_HOME=" SANDBOX_HOME "/.local/bin",
    "PIP_BREAK_SYSTEM_PACKAGES=1", /* The system that it could break is read-only, or our own. */
    "UV_LINK_MODE=copy",           /* Its cache is on another mount than the project. */
    NULL,
};

static void merge_json(char ***environment, const json_t *list)
{
    g_auto(GStrv) entries = json_to_bytes_list(list);
    variables_merge(environment, (const char *const *)entries);
}

char **box_variables(const Box *box, const WorkspaceRow *row, const json_t *image, char **given,
                     const Builder *builder)
{
    bool is_builder = builder != NULL;
    char **environment = g_strdupv(sandbox_machine(box->sandbox)->variables);
    merge_json(&environment, json_object_get(image, "variables"));
    const char *own_path = g_environ_getenv(environment, "PATH");
    g_autofree char *path =
        g_strconcat(is_builder ? "" : HOME_PATH ":", own_path ? own_path : USUAL_PATH,
                    image ? ":" SANDBOX_PROGRAMS : "", NULL);
    variable_set(&environment, "PATH", path);
    variables_merge(&environment, for_all);
    variables_merge(&environment, is_builder ? for_builders : for_others);
    if (!is_builder && json_get_flag(box->choices, "plain_user"))
        variables_merge(&environment, STRV("HOME=" SANDBOX_PLAIN_HOME, "USER=" SANDBOX_PLAIN_USER,
                                           "LOGNAME=" SANDBOX_PLAIN_USER));
    if (builder && builder->root)
        variable_set(&environment, "HOME", "/root"); /* The other is not part of the image. */
    /* Node sizes its heap by the host's memory, and would be killed before it thought to collect.
     */
    g_autofree char *heap = g_strdup_printf("--max-old-space-size=%" G_GUINT64_FORMAT,
                                            box->limits.memory / 4 * 3 >> 20);
    environment = g_environ_setenv(environment, "NODE_OPTIONS", heap, FALSE);

    variables_merge(&environment, (const char *const *)given);
    merge_json(&environment, json_object_get(box->approved, "variables"));
    if (!is_builder && box->purpose != PURPOSE_BUILD)
        environment = grant_set_variables(gate_grant(box->gate, NULL), environment);
    g_autoptr(json_t) chosen = json_loads(row->variables, 0, NULL);
    merge_json(&environment, chosen);
    return environment;
}
