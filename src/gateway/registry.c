#include "gateway/registry.h"

#include "base/replacer.h"
#include "base/string_sets.h"
#include "http/client.h"
#include "http/server.h"
#include "wire/scope.h"

#define SILENCE_MS (2 * 60 * 1000)
/* A shorter one could be part of any word. */
#define TOKEN_LENGTH_MIN 8
/* Far above any package's. The shapes below take time that grows with its square. */
#define TARGET_MAX 2048

/* No query, nothing that a server could read as a step in the path, and no encoded slash but a
 * scope's. */
#define PLAIN_TARGET                                                                               \
    "^(?!.*(\\.\\.|//|/\\./))/((@|%40)[\\w.-]+%2[Ff]|[\\w.~+!/-]|%2[01Bb]|@|%40)*+$"

/* The token may be good for much else: an account's routes, or a whole forge. So a target must have
 * the shape of a package or its index, below the registry's path or, for an archive, beside it. */
#define NPM_NAME "((@|%40)[\\w.-]+(/|%2[Ff]))?\\w[\\w.-]*"
#define NPM_ARCHIVE NPM_NAME "/-/(@[\\w.-]+/)?[\\w.+%-]+\\.tgz"
#define PYTHON_ARCHIVE "[\\w.-]+-\\d[\\w.+!%-]*\\.(whl|tar\\.gz|zip)(\\.metadata)?"
static const struct {
    const char *below, *beside;
} shapes[] = {
    /* By `is_npm`. */
    [false] = {"^([\\w.-]*/?|.*/" PYTHON_ARCHIVE ")$",
               "^(?!.*/(repository|archive|artifacts|raw)/).*/" PYTHON_ARCHIVE "$"},
    /* The last is GitHub's. Artifactory's auth/SCOPE gives the login back. */
    [true] = {"^(?!(?i)auth/[^-])(" NPM_NAME "(/(\\d[\\w.+-]*|latest))?|" NPM_ARCHIVE
              "|download/" NPM_NAME "/[\\w.+-]+/\\w+)$",
              "/" NPM_ARCHIVE "$"},
};

typedef struct {
    char *origin, *host, *path; /* The path ends in a slash. */
    guint16 port;
    char *scope, *authorization;
    bool is_secret;
} Source;

static void source_free(void *data)
{
    g_autofree Source *source = data;
    g_free(source->origin);
    g_free(source->host);
    g_free(source->path);
    g_free(source->scope);
    g_free(source->authorization);
}

Registry *registry_new(guint16 port, bool is_npm)
{
    Registry *registry = g_atomic_rc_box_new(Registry);
    *registry = (Registry){port, is_npm, g_ptr_array_new_with_free_func(source_free)};
    return registry;
}

static void registry_clear(void *data)
{
    g_ptr_array_unref(((Registry *)data)->sources);
}

void registry_unref(Registry *registry)
{
    g_atomic_rc_box_release_full(registry, registry_clear);
}

void registry_add(Registry *registry, const RegistrySource *given)
{
    g_autoptr(GUri) uri =
        g_uri_parse(given->url, G_URI_FLAGS_ENCODED | G_URI_FLAGS_SCHEME_NORMALIZE, NULL);
    char host[HOST_SIZE];
    if (!uri || !g_uri_get_host(uri) || !host_normalize(g_uri_get_host(uri), host))
        return;
    const char *scheme = g_uri_get_scheme(uri), *path = g_uri_get_path(uri);
    int usual = g_str_equal(scheme, "https") ? 443 : 80,
        port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : usual;
    Source *source = g_new(Source, 1);
    *source = (Source){
        .origin = port == usual ? g_strdup_printf("%s://%s", scheme, host)
                                : g_strdup_printf("%s://%s:%d", scheme, host, port),
        .host = g_strdup(host),
        .path = g_strconcat(path, g_str_has_suffix(path, "/") ? "" : "/", NULL),
        .port = (guint16)port,
        .scope = g_strdup(given->scope),
        .authorization = g_strdup(given->authorization),
        .is_secret = given->is_secret,
    };
    g_ptr_array_add(registry->sources, source);
}

/* Python's indexes link by relative paths, so theirs stays. npm's clients are given the root, since
 * they differ in what they do with a registry's path when they replace its host. */
char *registry_address(const Registry *registry)
{
    const Source *first = registry->sources->len ? registry->sources->pdata[0] : NULL;
    return g_strdup_printf("http://127.0.0.1:%u%s", registry->port,
                           registry->is_npm || !first ? "/" : first->path);
}

static const Source *choose_source(const Registry *registry, const char *target)
{
    g_autofree char *decoded = g_uri_unescape_string(target, NULL);
    const Source *chosen = NULL;
    for (guint i = 0; decoded && i < registry->sources->len; i++) {
        const Source *source = registry->sources->pdata[i];
        g_autofree char *folder = g_strconcat("/", source->scope, "/", NULL);
        if (source->scope ? strstr(decoded, folder) != NULL : !chosen)
            chosen = source;
    }
    return chosen;
}

static bool matches(const char *expression, const char *text)
{
    return g_regex_match_simple(expression, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

char *registry_locate(const Registry *registry, const char *target)
{
    bool is_plain = strlen(target) <= TARGET_MAX && matches(PLAIN_TARGET, target);
    const Source *source = is_plain ? choose_source(registry, target) : NULL;
    if (!source)
        return NULL;
    const char *below = shapes[registry->is_npm].below, *beside = shapes[registry->is_npm].beside;
    bool has_same_top = strncmp(target, source->path, strcspn(source->path + 1, "/") + 2) == 0;
    if ((g_str_has_prefix(target, source->path) && matches(below, target + strlen(source->path))) ||
        ((has_same_top || !registry->is_npm) && matches(beside, target)))
        return g_strconcat(source->origin, target, NULL);
    return registry->is_npm && matches(below, target + 1)
               ? g_strconcat(source->origin, source->path, target + 1, NULL)
               : NULL;
}

typedef struct {
    Registry *registry;
    Egress *egress;
    HttpClient *client;

    /* Of the answer that is passing. */
    int hangup_fd;
    Replacer *replacer; /* NULL for an archive. */
    GString *replaced;
} Connection;

static void say(HttpRequest *request, unsigned status, const char *text)
{
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", "text/plain");
    http_respond(request, status, headers, text);
}

static void admit(void *data, HttpRequest *request)
{
    g_autofree char *url = registry_locate(((Connection *)data)->registry, request->target);
    request->body_max = 0; /* For one in chunks, which has no length. */
    if (!g_strv_contains(STRV("GET", "HEAD"), request->method))
        say(request, 405, "Paddock serves this registry read-only.\n");
    else if (request->length)
        say(request, 413, "Paddock passes no request's body to this registry.\n");
    else if (!url)
        say(request, 404, "Paddock serves only this registry's packages and their indexes.\n");
}

static ssize_t read_answer(void *data, char *buffer, size_t size)
{
    Connection *connection = data;
    GString *replaced = connection->replaced;
    for (ssize_t got = 1; !replaced->len && got > 0;) {
        Wait wait = wait_for(SILENCE_MS, connection->hangup_fd);
        got = http_client_read(connection->client, buffer, size, &wait, NULL);
        if (got < 0 || !connection->replacer)
            return got;
        replacer_feed(connection->replacer, buffer, (size_t)got, got == 0, replaced);
    }
    size = MIN(size, replaced->len);
    memcpy(buffer, replaced->str, size);
    g_string_erase(replaced, 0, (gssize)size);
    return (ssize_t)size;
}

static void end_answer(void *data)
{
    Connection *connection = data;
    http_client_finish(connection->client);
    g_clear_pointer(&connection->replacer, replacer_free);
    g_string_truncate(connection->replaced, 0);
}

/* With `relinks`, links to the registry lead back here, where they get the token. */
static Replacer *replacer_for(const Registry *registry, const Source *source, bool relinks)
{
    Replacer *replacer = replacer_new();
    const char *token = source->authorization ? strchr(source->authorization, ' ') + 1 : "";
    if (strlen(token) >= TOKEN_LENGTH_MIN)
        replacer_add(replacer, token, "[token]");
    g_autofree char *address = registry_address(registry);
    g_autofree char *root = g_strdup_printf("http://127.0.0.1:%u/", registry->port);
    /* Some servers spell out the usual port. */
    g_autofree char *with_port = g_strdup_printf("%s:%u", source->origin, source->port);
    for (const char *const *origin = STRV(source->origin, with_port); relinks && *origin;
         origin++) {
        g_autofree char *base = g_strconcat(*origin, source->path, NULL);
        g_autofree char *top = g_strconcat(*origin, "/", NULL);
        replacer_add(replacer, base, address);
        replacer_add(replacer, top, root);
    }
    return replacer;
}

static void pass_answer(Connection *connection, HttpRequest *request, const Source *source)
{
    unsigned status = http_client_status(connection->client);
    Headers *received = http_client_headers(connection->client);
    g_autoptr(Headers) headers = headers_select(received, STRV("content-type", "retry-after"));
    const char *location = headers_get(received, "location"),
               *agent = headers_get(request->headers, "user-agent");
    if (location) {
        g_autoptr(Replacer) replacer = replacer_for(connection->registry, source, true);
        g_autoptr(GString) elsewhere = g_string_new(NULL);
        replacer_feed(replacer, location, strlen(location), true, elsewhere);
        headers_add(headers, "location", elsewhere->str);
    }
    if (status == 401 || status == 403)
        egress_report(connection->egress,
                      &(Incident){source->host, source->port, .failure = "it refused your token"});
    if (status != 200) { /* A complaint could repeat the token. */
        http_respond(request, status, headers, "");
        return;
    }
    /* npm replaces the host by itself as it fetches, and so keeps the real one in its lock file. */
    bool relinks = source->is_secret || !agent || !g_str_has_prefix(agent, "npm/");
    if (!matches("\\.(tgz|whl|gz|zip|metadata)$|^/download/", request->target))
        connection->replacer = replacer_for(connection->registry, source, relinks);
    http_respond_streamed(request, status, headers, read_answer, connection, end_answer);
}

static void forward(void *data, HttpRequest *request)
{
    Connection *connection = data;
    const Source *source = choose_source(connection->registry, request->target);
    g_autofree char *url = registry_locate(connection->registry, request->target);
    g_autoptr(Route) route = egress_route(connection->egress);
    Way way = {route_proxy(route, source->host, source->port, g_str_has_prefix(url, "http:")),
               route->certificates};
    bool is_here = g_strv_contains(STRV("localhost", "127.0.0.1", "[::1]"), source->host);
    if (!egress_vets(connection->egress, is_here ? "localhost" : source->host, source->port,
                     &way)) {
        say(request, 502, "Paddock cannot reach this registry.\n");
        return;
    }
    g_autoptr(Headers) headers = headers_select(request->headers, STRV("accept", "user-agent"));
    if (source->authorization)
        headers_add(headers, "authorization", source->authorization);
    connection->hangup_fd = request->hangup_fd;
    Wait wait = wait_for(SILENCE_MS, request->hangup_fd);
    g_autoptr(GError) error = NULL;
    if (http_client_send(connection->client, &(HttpCall){url, headers, NULL, &way}, &wait,
                         &error)) {
        pass_answer(connection, request, source);
    } else {
        if (!error_is(error, ERROR_CANCELLED))
            egress_report(connection->egress,
                          &(Incident){source->host, source->port, .failure = error->message});
        say(request, 502, "Paddock cannot reach this registry.\n");
    }
    g_clear_pointer(&way.addresses, g_ptr_array_unref);
}

static void serve(Egress *egress, int *fd, const void *argument)
{
    /* It is admit() that refuses a body, since its method says more than its size would. */
    static const HttpService service = {G_MAXINT, SILENCE_MS / 1000 + 10, admit, forward};
    g_autoptr(HttpClient) client = http_client_new();
    g_autoptr(GString) replaced = g_string_new(NULL);
    http_serve(steal_fd(fd), &service,
               &(Connection){(Registry *)argument, egress, client, -1, NULL, replaced});
}

void registry_accept(Registry *registry, Egress *egress, int fd, Workers *workers)
{
    egress_start(egress, serve, fd, g_atomic_rc_box_acquire(registry),
                 (GDestroyNotify)registry_unref, workers);
}
