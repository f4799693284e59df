#include "engine/preview_keys.h"

#include "base/ids.h"

/* Of each kind. One more displaces the oldest. */
#define KEYS_MAX 16

typedef struct {
    KeyKind kind;
    char hash[65];
    gint64 expires;
    Voucher voucher;
} Key;

static void make_room(GPtrArray *keys, KeyKind kind)
{
    guint count = 0;
    for (guint i = keys->len; i-- > 0;)
        if (((Key *)keys->pdata[i])->kind == kind && ++count >= KEYS_MAX)
            g_ptr_array_remove_index(keys, i);
}

char *preview_key_new(Preview *preview, KeyKind kind, const Voucher *voucher, guint seconds)
{
    char *secret = secret_new(preview->id);
    g_autofree char *hash = token_hash(secret);
    Key key = {kind, "", now_ms() + seconds * (gint64)1000, *voucher};
    g_strlcpy(key.hash, hash, sizeof key.hash);
    LOCKED(&preview->lock);
    if (!preview->keys)
        preview->keys = g_ptr_array_new_with_free_func(g_free);
    make_room(preview->keys, kind);
    g_ptr_array_add(preview->keys, g_memdup2(&key, sizeof key));
    return secret;
}

bool preview_key_take(Preview *preview, KeyKind kind, const char *key, Voucher *ret)
{
    g_autofree char *hash = token_hash(key);
    LOCKED(&preview->lock);
    for (guint i = 0; preview->keys && i < preview->keys->len; i++) {
        const Key *each = preview->keys->pdata[i];
        if (each->kind != kind || !g_str_equal(each->hash, hash) || now_ms() >= each->expires)
            continue;
        *ret = each->voucher;
        if (kind != KEY_COOKIE)
            g_ptr_array_remove_index(preview->keys, i);
        return true;
    }
    return false;
}

char *preview_origin(const char *id, const char *url, const char *domain)
{
    g_autofree char *scheme = NULL, *host = g_strjoin(".", id, domain ? domain : "localhost", NULL);
    g_autofree char *lower = g_ascii_strdown(host, -1);
    int port = -1;
    g_uri_split_network(url, G_URI_FLAGS_NONE, &scheme, NULL, &port, NULL);
    return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, lower, port, "", NULL, NULL);
}

static char *served_at(Engine *engine, char **ret_domain)
{
    LOCKED(&engine->lock);
    *ret_domain = g_strdup(engine->preview_domain);
    return g_strdup(engine->url);
}

static char *own_url(Preview *preview, GError **error)
{
    LOCKED(&preview->lock);
    return preview->own_port ||
                   preview->workspace->engine->serve_preview(preview, &preview->own_port, error)
               ? g_strdup_printf("http://localhost:%u", preview->own_port)
               : NULL;
}

static char *link_that_signs_in(Preview *preview, const Caller *caller, const char *url,
                                const char *domain)
{
    g_autofree char *origin = preview_origin(preview->id, url, domain);
    g_autofree char *ticket =
        preview_key_new(preview, KEY_TICKET, &(Voucher){0}, caller->settings->preview_seconds);
    return g_strconcat(origin, PREVIEW_TICKET_PATH, ticket, NULL);
}

/* A server without TLS is on loopback, where ID.localhost leads to it. Any other needs a domain. */
char *preview_link_new(Preview *preview, const Caller *caller, GError **error)
{
    g_autofree char *domain = NULL, *url = served_at(preview->workspace->engine, &domain);
    bool is_on_loopback = url && g_str_has_prefix(url, "http:");
    if (is_on_loopback && caller->is_local)
        return link_that_signs_in(preview, caller, url, domain);
    if (is_on_loopback || (url && domain)) {
        g_autofree char *key =
            preview_key_new(preview, KEY_LINK, &(Voucher){0}, caller->settings->preview_seconds);
        return g_strconcat(url, PREVIEW_LINK_PATH, key, NULL);
    }
    if (!caller->is_local) {
        fail(error, ERROR_CONFLICT,
             "this server has no preview_domain, so no link can lead to a preview. Use `paddock "
             "preview %s --forward`",
             preview->row->name);
        return NULL;
    }
    g_autofree char *own = own_url(preview, error);
    return own ? link_that_signs_in(preview, caller, own, NULL) : NULL;
}
