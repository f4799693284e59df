#include "engine/pool.h"

#include "base/threads.h"
#include "engine/choices.h"
#include "store/projects.h"

#define RETRY_MS 5

struct PoolClaim {
    char *remote_key;
    char *name; /* Of the person, the remote and the branch. */
};

static pthread_mutex_t claims_lock = PTHREAD_MUTEX_INITIALIZER;
static GList *claimed_names;

static bool try_claim(char *name)
{
    LOCKED(&claims_lock);
    if (g_list_find_custom(claimed_names, name, (GCompareFunc)strcmp))
        return false;
    claimed_names = g_list_prepend(claimed_names, name);
    return true;
}

bool pool_claim(const Caller *caller, const OriginOptions *options, PoolClaim **ret, GError **error)
{
    const char *branch = json_get_string(options->params, "branch");
    g_autoptr(Url) url = NULL;
    *ret = NULL;
    if (!origin_url(caller, options, &url, error))
        return false;
    if (!url || !branch || g_strcmp0(branch, options->base) == 0)
        return true;
    g_autofree char *name = g_strjoin("\n", caller->person_id, url->key, branch, NULL);
    /* A mutex could not be cancelled, and the other may be fetching for minutes. */
    while (!try_claim(name)) {
        Wait pause = wait_within(&caller->wait, RETRY_MS);
        io_poll(NULL, 0, &pause);
        if (errno != ETIMEDOUT || wait_timeout(&caller->wait) == 0)
            return fail_errno(error, "waiting for the workspace on %s", branch);
    }
    *ret = g_new0(PoolClaim, 1);
    **ret = (PoolClaim){g_strdup(url->key), g_steal_pointer(&name)};
    return true;
}

void pool_release(PoolClaim *claim)
{
    LOCKED(&claims_lock);
    claimed_names = g_list_remove(claimed_names, claim->name);
    g_free(claim->remote_key);
    g_free(claim->name);
    g_free(claim);
}

/* A list may have grown since, as by `paddock allow`. */
static bool covers(const json_t *had, const json_t *asked)
{
    if (!json_is_array(asked))
        return json_equal(had, asked);
    for (size_t i = 0; i < json_array_size(asked); i++) {
        size_t at = 0;
        while (at < json_array_size(had) &&
               !json_equal(json_array_get(had, at), json_array_get(asked, i)))
            at++;
        if (at == json_array_size(had))
            return false;
    }
    return true;
}

/* The first parameter that was given, and that the workspace has otherwise. */
static const char *find_difference(const WorkspaceRow *row, const json_t *params, json_t *asked)
{
    g_autoptr(json_t) had = choices_of(row);
    if (!json_object_get(had, "image"))
        json_object_set_new(had, "image", json_string(HOST_IMAGE));
    json_object_update_new(had,
                           json_pack("{ss ss so}", "name", row->name, "provider", row->provider,
                                     "env", json_loads(row->variables, 0, NULL)));
    /* The base may be named as it was then, or as the branch that this turned out to be. */
    bool names_branch = row->base_branch && json_has_string(params, "base", row->base_branch);
    for (const char *const *name =
             STRV("name", "provider", "env", "image", names_branch ? NULL : CHOICE_BASE);
         *name; name++)
        json_object_set(asked, *name, json_object_get(params, *name));
    const char *name;
    json_t *value;
    json_object_foreach (asked, name, value) {
        if (json_object_get(params, name) && !covers(json_object_get(had, name), value))
            return name;
    }
    return NULL;
}

bool pool_find(Engine *engine, const Caller *caller, const OriginOptions *options,
               const PoolClaim *claim, WorkspaceRow **ret, GError **error)
{
    const char *branch = json_get_string(options->params, "branch");
    g_autofree char *id = NULL;
    *ret = NULL;
    if (claim && !store_find_pooled(engine->store, caller->team_id, caller->person_id,
                                    claim->remote_key, branch, &id, error))
        return false;
    if (!id)
        return true;
    g_autoptr(WorkspaceRow) row = store_workspace(engine->store, id, error);
    g_autoptr(json_t) asked = row ? choices_new(engine, caller, options->params, error) : NULL;
    if (!asked)
        return false;
    g_autofree char *option = g_strdup(find_difference(row, options->params, asked));
    if (option)
        return fail(error, ERROR_CONFLICT,
                    "%1$s is your workspace for %2$s already, and was made with another --%3$s. "
                    "Leave that out to go on in it, or remove it with `paddock rm %1$s`",
                    row->name, branch, g_strdelimit(option, "_", '-'));
    *ret = g_steal_pointer(&row);
    return true;
}
