#include "provider/hosted/api.h"

#include "base/variables.h"

void hosted_settle(Hosted *hosted, const ProviderAccess *access, const Cure *cures)
{
    hosted->cures = cures;
    hosted->account.identity = g_compute_hmac_for_string(G_CHECKSUM_SHA256, (guchar *)hosted->key,
                                                         strlen(hosted->key), access->owner, -1);
}

void hosted_clear(Hosted *hosted)
{
    service_free(hosted->api);
    g_free(hosted->key);
}

static bool matches(const char *pattern, const char *text)
{
    GRegexCompileFlags flags = G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_DOLLAR_ENDONLY;
    return text && g_regex_match_simple(pattern, text, flags, 0);
}

char *hosted_variable(const ProviderAccess *access, const char *name)
{
    const char *given = variable_get(access->variables, name);
    g_autofree char *value = g_strstrip(g_strdup(given ? given : ""));
    size_t size = strlen(value);
    size_t quotes = size >= 2 && strchr("\"'", *value) && value[size - 1] == *value;
    return size > 2 * quotes ? g_strndup(value + quotes, size - 2 * quotes) : NULL;
}

bool hosted_token(const ProviderAccess *access, const char *name, const char *source, char **ret,
                  GError **error)
{
    g_autofree char *value = hosted_variable(access, name);
    if (!value && source)
        return fail(error, ERROR_FAILED, "%s is not set. Set it to a key from %s", name, source);
    if (value && !matches("^[!-~]+$", value))
        return fail(error, ERROR_FAILED,
                    "%s has a space in it, or a character that is not ASCII. Copy it again", name);
    *ret = g_steal_pointer(&value);
    return true;
}

char *hosted_url(const char *text, const char *origin, GError **error)
{
    if (!matches("^https?://([\\w.-]+|\\[[\\da-f:.]+\\])(:\\d{1,5})?(/[\\w.~%/-]*)?$", text)) {
        /* It is not quoted, since it may hold a password. */
        fail(error, ERROR_FAILED, "%s must give a URL such as https://HOST, with no user or query",
             origin);
        return NULL;
    }
    size_t size = strlen(text);
    while (text[size - 1] == '/')
        size--;
    return g_strndup(text, size);
}

bool hosted_is_id(const char *id)
{
    return matches("^[a-z0-9_-]{1,128}$", id);
}

char *hosted_explain(const char *body)
{
    g_autoptr(json_t) json = json_loads(body, 0, NULL);
    const json_t *words = json_object_get(json, "message");
    words = words ? words : json_object_get(json, "errors");
    return g_strdup(json_string_value(json_is_array(words) ? json_array_get(words, 0) : words));
}

static void advise(const Hosted *hosted, unsigned status, GError *error)
{
    GString *message = g_string_new(error->message);
    const Cure *cure = hosted->cures;
    while (cure->advice &&
           !((!cure->status || cure->status == status) && matches(cure->words, message->str)))
        cure++;
    g_string_replace(message, hosted->key, "(the key)", 0);
    if (cure->advice && status)
        g_string_append_printf(message, "%s %s", g_str_has_suffix(message->str, ".") ? "" : ".",
                               cure->advice);
    g_free(error->message);
    error->message = g_string_free(message, FALSE);
}

bool hosted_call(const Hosted *hosted, const Service *service, const RestCall *call,
                 const Wait *wait, RestAnswer *ret, GError **error)
{
    g_auto(RestAnswer) unwanted = {0};
    g_autoptr(GError) cause = NULL;
    RestAnswer *answer = ret ? ret : &unwanted;
    if (rest_call(service, call, wait, answer, &cause))
        return true;
    advise(hosted, answer->status, cause);
    return fail_with(error, &cause);
}

json_t *hosted_ask(const Hosted *hosted, const char *method, const json_t *body, const Wait *wait,
                   GError **error, const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    g_auto(RestAnswer) answer = {0};
    RestCall call = {method, path, body, .is_repeatable = true};
    if (!hosted_call(hosted, hosted->api, &call, wait, &answer, error))
        return NULL;
    return answer.json ? json_incref(answer.json) : json_null();
}

json_t *hosted_labels(const Hosted *hosted, const Record *record)
{
    return json_pack("{ssss}", LABEL_OWNER, hosted->account.owner, LABEL_NAME, record->name);
}

void hosted_note(const Hosted *hosted, json_t *found, const char *id, const json_t *labels)
{
    const char *name = json_get_string(labels, LABEL_NAME);
    if (name && hosted_is_id(id) && json_has_string(labels, LABEL_OWNER, hosted->account.owner))
        json_object_set_new(found, id, json_string(name));
}

bool hosted_turn_page(const Hosted *hosted, GHashTable *seen, const char *next, char **cursor,
                      GError **error)
{
    g_clear_pointer(cursor, g_free);
    if (!next || !*next)
        return true;
    *cursor = g_uri_escape_string(next, NULL, FALSE);
    return g_hash_table_add(seen, g_strdup(next)) ||
           fail(error, ERROR_FAILED, "%s's list of sandboxes does not end", hosted->api->title);
}

bool hosted_unless_gone(GError **cause, GError **error)
{
    return !*cause || error_is(*cause, ERROR_NOT_FOUND) || fail_with(error, cause);
}
