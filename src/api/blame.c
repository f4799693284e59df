#include "api/blame.h"

#include <string.h>

#include "api/params.h"

/* A shorter one could be part of any word. */
#define BARE_VALUE_LEAST 4

/* What messages call some parameters, and where those are written. test_http_input.py provokes
 * them, so that rewording one does not silently lose its field. */
static const struct {
    const char *name, *words;
} synonyms[] = {
    {"prompt", "the message"},              /* engine/queue.c */
    {"repo", "the remote's URL"},           /* repo/url.c */
    {"repo", "the repository's URL"},       /* repo/url.c */
    {"text", "answer"},                     /* engine/requests.c, api/turns.c */
    {"request", "that answer"},             /* api/turns.c */
    {"git_token", "token"},                 /* repo/remote.c */
    {"host", "the team's hosts"},           /* store/hosts.c */
    {"paths", "has no file at"},            /* engine/keep.c */
    {"paths", "the draft does not change"}, /* engine/draft.c */
    {"shared", "the team's keys"},          /* api/keys.c */
};

char *blame_leading(const GPtrArray *params, const GError *error)
{
    if (*error->message != '"')
        return NULL;
    const char *name = error->message + 1;
    g_autofree char *outermost = g_strndup(name, strcspn(name, ".\""));
    return params_find(params, outermost) ? g_strndup(name, strcspn(name, "\"")) : NULL;
}

static bool is_in_word(char character)
{
    return g_ascii_isalnum(character) || character == '_' || character == '-';
}

static const char *find_word(const char *message, const char *word)
{
    /* An unchecked parameter may have an empty name, which would be found beyond the end too. */
    for (const char *at = message; *word && (at = strstr(at, word)); at++)
        if ((at == message || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
            return at;
    return NULL;
}

/* Each returns where the message speaks of that parameter in its way, or NULL. */
typedef const char *Mention(const char *message, const char *name, const json_t *value);

static const char *as_flag(const char *message, const char *name, const json_t *value)
{
    g_autofree char *flag = g_strdelimit(g_strconcat("--", name, NULL), "_", '-');
    g_autofree char *quoted = g_strconcat("\"", name, "\"", NULL);
    const char *at = find_word(message, flag);
    return at ? at : strstr(message, quoted);
}

static const char *find_value(const char *message, const json_t *value, bool is_quoted)
{
    const char *text = json_string_value(value), *at = NULL;
    for (size_t i = 0; !at && i < json_array_size(value); i++)
        at = find_value(message, json_array_get(value, i), is_quoted);
    if (!text)
        return at;
    g_autofree char *quoted = g_strconcat("\"", text, "\"", NULL);
    return is_quoted                          ? strstr(message, quoted)
           : strlen(text) >= BARE_VALUE_LEAST ? find_word(message, text)
                                              : NULL;
}

static const char *by_quoted_value(const char *message, const char *name, const json_t *value)
{
    return find_value(message, value, true);
}

/* Most messages name the workspace, whatever is wrong. */
static const char *in_words(const char *message, const char *name, const json_t *value)
{
    if (g_str_equal(name, "workspace"))
        return NULL;
    const char *at = find_value(message, value, false);
    for (size_t i = 0; !at && i < G_N_ELEMENTS(synonyms); i++)
        at = g_str_equal(synonyms[i].name, name) ? find_word(message, synonyms[i].words) : NULL;
    /* A message may have a list's name in the singular or in the plural. */
    g_autofree char *other = g_str_has_suffix(name, "s") ? g_strndup(name, strlen(name) - 1)
                                                         : g_strconcat(name, "s", NULL);
    at = at ? at : find_word(message, name);
    return at || !json_is_array(value) ? at : find_word(message, other);
}

static const char *find_first(const json_t *params, const char *message, Mention *mention)
{
    const char *first = NULL, *blamed = NULL, *name;
    json_t *value;
    json_object_foreach ((json_t *)params, name, value) {
        const char *at = json_is_null(value) ? NULL : mention(message, name, value);
        if (at && (!first || at < first)) {
            first = at;
            blamed = name;
        }
    }
    return blamed;
}

const char *blame_find(const Call *call, const GError *error)
{
    static Mention *const surest_first[] = {as_flag, by_quoted_value, in_words};
    if (!error_is(error, ERROR_INVALID) && !error_is(error, ERROR_NOT_FOUND) &&
        !error_is(error, ERROR_FORBIDDEN) && !error_is(error, ERROR_TOO_LARGE))
        return NULL;
    /* Not what an adapter has added of its own accord. */
    g_autoptr(json_t) sent = json_is_object(call->given) ? json_copy((json_t *)call->given) : NULL;
    const json_t *fields = call_fields(call);
    const char *name;
    json_t *field;
    json_object_foreach ((json_t *)fields, name, field) {
        json_object_set(sent, name, json_object_get(call->params, name));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(surest_first); i++)
        if ((name = find_first(sent, error->message, surest_first[i])))
            return json_object_get(fields, name)
                       ? json_get_string(fields, name)
                       : json_object_iter_key(json_object_iter_at((json_t *)call->given, name));
    return NULL;
}
