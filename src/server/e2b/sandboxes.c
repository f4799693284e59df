#include "server/e2b/sandboxes.h"

#include "server/e2b/access.h"
#include "server/e2b/order.h"
#include "wire/guest_protocol.h"

/* An SDK goes by this to tell what envd can do. */
#define ENVD_VERSION "0.6.4"
#define REFRESH_SECONDS 15
#define KEYED_NAME "e2b-%.24s"

/* Commands run in a login shell, and an image's /etc/profile sets PATH anew. */
#define PROFILE                                                                                    \
    "PATH=$HOME/.local/bin:$HOME/.cargo/bin:$HOME/go/bin:$PATH\n"                                  \
    "if [ -n \"$BASH_VERSION\" ] && [ -f ~/.bashrc ]; then . ~/.bashrc; fi\n"

json_t *sandboxes_describe(const json_t *term)
{
    const char *image = json_get_string(term, "image");
    json_t *allowed = json_object_get(term, "allow");
    bool is_cut_off = json_get_flag(term, "no_network");
    json_t *described = json_pack(
        "{sO ss ss ss ss sO sO ss sO s[]}", "sandboxID", json_object_get(term, "workspace_id"),
        "templateID", image ? image : BASE_TEMPLATE, "alias", image ? image : BASE_TEMPLATE,
        "clientID", "paddock", "envdVersion", ENVD_VERSION, "startedAt",
        json_object_get(term, "created_at"), "endAt", json_object_get(term, "ends_at"), "state",
        json_get_flag(term, "paused") ? "paused" : "running", "metadata",
        json_object_get(term, "labels"), "volumeMounts");
    json_object_update_new(
        described,
        json_pack("{sI sI sI sb s{ss sb} s{sO* so* sb}}", "cpuCount",
                  (json_int_t)(json_number_value(json_object_get(term, "cpus")) + 0.999),
                  "memoryMB", json_get_integer(term, "memory") >> 20, "diskSizeMB",
                  json_get_integer(term, "disk") >> 20, "allowInternetAccess", !is_cut_off,
                  "lifecycle", "onTimeout",
                  json_has_string(term, "on_expiry", "end") ? "kill" : "pause", "autoResume",
                  json_get_flag(term, "wakes"), "network", "allowOut",
                  json_array_size(allowed) ? allowed : NULL, "denyOut",
                  is_cut_off ? json_pack("[s]", "0.0.0.0/0") : NULL, "allowPublicTraffic", false));
    return described;
}

/* getHost() puts `domain` in a name to connect to, which must not be one of E2B's. */
static json_t *describe_with_token(Inquiry *inquiry, GError **error)
{
    bool may_work = inquiry->visit->member->role >= ROLE_MEMBER;
    g_autofree char *token = may_work ? e2b_issue_token(inquiry, error) : NULL;
    json_t *described = token || !may_work ? sandboxes_describe(inquiry->term) : NULL;
    json_object_update_new(described, json_pack("{ss* ss}", "envdAccessToken", token, "domain",
                                                "ports-are-not-served.invalid"));
    return described;
}

/* Sets the inquiry's term. Only a whole id will do, though an operation would also take a name. */
static bool find(Inquiry *inquiry, GError **error)
{
    const char *id = inquiry->visit->workspace_id;
    g_autoptr(GError) cause = NULL;
    json_decref(inquiry->term);
    inquiry->term = id ? inquiry_ask(inquiry, "term.get", json_object(), &cause) : NULL;
    if (cause && !error_is(cause, ERROR_NOT_FOUND))
        return fail_with(error, &cause);
    return (json_get_flag(inquiry->term, "plain_user") &&
            json_has_string(inquiry->term, "workspace_id", id)) ||
           fail(error, ERROR_NOT_FOUND, "the sandbox was not found");
}

/* Takes `params`. */
static bool change(Inquiry *inquiry, const char *operation, json_t *params, GError **error)
{
    g_autoptr(json_t) result = inquiry_ask(inquiry, operation, params, error);
    return result != NULL;
}

static bool is_paused(const Inquiry *inquiry)
{
    return json_get_flag(inquiry->term, "paused");
}

/* An SDK knows a sandbox that is gone by the words "was not found". */
bool sandboxes_enter(Inquiry *inquiry, bool may_wake, GError **error)
{
    g_autoptr(GError) cause = NULL;
    bool is_found = find(inquiry, &cause);
    if (!is_found && !error_is(cause, ERROR_NOT_FOUND))
        return fail_with(error, &cause);
    if (is_found && !is_paused(inquiry))
        return true;
    json_int_t seconds = MAX(json_get_integer(inquiry->term, "seconds"), USUAL_SECONDS);
    if (is_found && may_wake && json_get_flag(inquiry->term, "wakes"))
        return change(inquiry, "term.set", json_pack("{sI}", "seconds", seconds), error);
    g_set_error(error, E2B_ERROR, E2B_NOT_RUNNING, "the sandbox was not found%s",
                is_found ? " running. It is paused, and connecting to it resumes it" : "");
    return false;
}

/* A request that is sent again names the same workspace, of which a team can have only one. */
static char *name_by_key(const Visit *visit)
{
    const char *key = visit_header(visit, "idempotency-key");
    g_autofree char *both = key ? g_strconcat(visit->member->person_id, key, NULL) : NULL;
    g_autofree char *hash = key ? token_hash(both) : NULL;
    return key ? g_strdup_printf(KEYED_NAME, hash) : NULL;
}

static bool furnish(Inquiry *inquiry, json_t *term, GError **error)
{
    return change(inquiry, "file.write",
                  json_pack("{ss ss}", "path", SANDBOX_PLAIN_HOME "/.profile", "content", PROFILE),
                  error) &&
           change(inquiry, "term.set", json_incref(term), error) && find(inquiry, error);
}

json_t *sandboxes_create(Inquiry *inquiry, GError **error)
{
    g_autofree char *name = name_by_key(inquiry->visit);
    g_autoptr(json_t) workspace = json_pack("{ss*}", "name", name), term = json_object();
    if (!order_read(inquiry->body, workspace, term, error))
        return NULL;
    if (name)
        inquiry->term =
            inquiry_call(inquiry, "term.get", json_pack("{ss}", "workspace", name), NULL);
    g_autoptr(json_t) made =
        inquiry->term ? json_incref(inquiry->term)
                      : inquiry_call(inquiry, "workspace.create", json_incref(workspace), error);
    if (!made)
        return NULL;
    inquiry->visit->workspace_id = g_strdup(json_get_string(made, "workspace_id"));
    if (inquiry->term || furnish(inquiry, term, error))
        return describe_with_token(inquiry, error);
    change(inquiry, "workspace.remove", json_pack("{sb}", "force", true), NULL);
    return NULL;
}

json_t *sandboxes_get(Inquiry *inquiry, GError **error)
{
    return find(inquiry, error) ? describe_with_token(inquiry, error) : NULL;
}

static bool wants_no_memory(const Inquiry *inquiry)
{
    return json_is_false(json_object_get(inquiry->body, "memory"));
}

json_t *sandboxes_connect(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) term = json_pack("{sb}", "only_longer", true);
    if (!order_read_seconds(inquiry->body, USUAL_SECONDS, term, error) || !find(inquiry, error))
        return NULL;
    inquiry->status = is_paused(inquiry) ? 201 : 200;
    if (is_paused(inquiry) && wants_no_memory(inquiry) &&
        !change(inquiry, "term.pause", json_pack("{sb}", "release", true), error))
        return NULL;
    return change(inquiry, "term.set", json_incref(term), error) ? sandboxes_get(inquiry, error)
                                                                 : NULL;
}

/* Older SDKs try this first, and take a conflict to mean that it runs. */
json_t *sandboxes_resume(Inquiry *inquiry, GError **error)
{
    return find(inquiry, error) &&
                   (is_paused(inquiry) || fail(error, ERROR_CONFLICT, "the sandbox is running"))
               ? sandboxes_connect(inquiry, error)
               : NULL;
}

static json_t *retime(Inquiry *inquiry, json_t *term, GError **error)
{
    return find(inquiry, error) &&
                   (!is_paused(inquiry) ||
                    fail(error, ERROR_NOT_FOUND, "the sandbox is paused. Connect to it first"))
               ? inquiry_ask(inquiry, "term.set", json_incref(term), error)
               : NULL;
}

json_t *sandboxes_set_timeout(Inquiry *inquiry, GError **error)
{
    g_autoptr(json_t) term = json_object();
    return order_read_seconds(inquiry->body, 0, term, error) ? retime(inquiry, term, error) : NULL;
}

json_t *sandboxes_refresh(Inquiry *inquiry, GError **error)
{
    json_int_t seconds = MAX(json_get_integer(inquiry->body, "duration"), REFRESH_SECONDS);
    g_autoptr(json_t) term = json_pack("{sI sb}", "seconds", seconds, "only_longer", true);
    return retime(inquiry, term, error);
}

json_t *sandboxes_pause(Inquiry *inquiry, GError **error)
{
    return find(inquiry, error) && (!is_paused(inquiry) ||
                                    fail(error, ERROR_CONFLICT, "the sandbox is paused already"))
               ? inquiry_ask(inquiry, "term.pause",
                             json_pack("{sb}", "release", wants_no_memory(inquiry)), error)
               : NULL;
}

json_t *sandboxes_kill(Inquiry *inquiry, GError **error)
{
    return find(inquiry, error) ? inquiry_ask(inquiry, "term.end", json_object(), error) : NULL;
}
