#include "http/trust.h"

#include <sys/stat.h>

#include "base/threads.h"
#include "base/variables.h"

#define FILE_SIZE_MAX (16 << 20)
#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

#define VARIABLES                                                                                  \
    STRV(CERTIFICATE_VARIABLES, "SSL_CERT_DIR", "npm_config_cafile", "NPM_CONFIG_CAFILE")
#define SYSTEM_BUNDLES                                                                             \
    STRV("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",                 \
         "/etc/ssl/ca-bundle.pem")

bool trust_is_customized(const char *const *variables)
{
    return variable_first(variables, VARIABLES) != NULL;
}

bool trust_is_system_bundle(const char *path)
{
    return g_strv_contains(SYSTEM_BUNDLES, path);
}

static void gather_file(const char *path, GHashTable *found)
{
    struct stat status;
    g_autofree char *text = NULL;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > FILE_SIZE_MAX ||
        !g_file_get_contents(path, &text, NULL, NULL))
        return;
    for (const char *begin, *end = text; (begin = strstr(end, BEGIN));) {
        end = begin + strlen(BEGIN) + strcspn(begin + strlen(BEGIN), "-");
        if (g_str_has_prefix(end, END))
            g_hash_table_add(found, g_strndup(begin, (size_t)(end - begin) + strlen(END)));
    }
}

static char *gather(const GPtrArray *paths)
{
    g_autoptr(GHashTable) found = string_set_new();
    for (guint i = 0; i < paths->len; i++) {
        gather_file(paths->pdata[i], found);
        g_autoptr(GDir) dir = g_dir_open(paths->pdata[i], 0, NULL);
        for (const char *name; dir && (name = g_dir_read_name(dir));) {
            g_autofree char *path = g_build_filename(paths->pdata[i], name, NULL);
            gather_file(path, found);
        }
    }
    g_autoptr(GPtrArray) sorted = string_set_sorted(found);
    g_autoptr(GString) bundle = g_string_new(NULL);
    for (guint i = 0; i < sorted->len; i++)
        g_string_append_printf(bundle, "%s\n", (char *)sorted->pdata[i]);
    return g_ref_string_new(bundle->str);
}

static GPtrArray *list_paths(const char *const *variables)
{
    g_autoptr(GHashTable) paths = string_set_new();
    for (const char *const *path = SYSTEM_BUNDLES; *path; path++)
        g_hash_table_add(paths, g_strdup(*path));
    for (const char *const *name = VARIABLES; *name; name++) {
        const char *value = variable_get(variables, *name);
        g_auto(GStrv) each = g_strsplit(value ? value : "", ":", -1);
        for (char **path = each; *path; path++)
            g_hash_table_add(paths, g_strdup(*path));
    }
    return string_set_sorted(paths);
}

/* Every call that uses a sandbox comes here, so the latest answer is kept while its files stand. */
char *trust_gather(const char *const *variables)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *latest_key, *latest;

    g_autoptr(GPtrArray) paths = list_paths(variables);
    g_autoptr(GString) key = g_string_new(NULL);
    for (guint i = 0; i < paths->len; i++) {
        struct stat status = {0};
        stat(paths->pdata[i], &status);
        g_string_append_printf(key, "%s %ld.%ld %ld\n", (char *)paths->pdata[i],
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_size);
    }
    LOCKED(&lock);
    if (g_strcmp0(latest_key, key->str) != 0) {
        g_clear_pointer(&latest, g_ref_string_release);
        g_free(latest_key);
        latest = gather(paths);
        latest_key = g_strdup(key->str);
    }
    return g_ref_string_acquire(latest);
}
