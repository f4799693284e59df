#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "store/query.h"
#include "unit.h"

#define SEED 20261225

typedef struct {
    char *path;
    GTestFunc function;
} Test;

static Test tests[1024];
static size_t test_count;

void unit_register(const char *file, const char *name, GTestFunc function)
{
    g_assert_cmpuint(test_count, <, COUNT(tests));
    g_autofree char *base = g_path_get_basename(file);
    tests[test_count++] =
        (Test){g_strdup_printf("/%.*s/%s", (int)strlen(base) - 2, base, name), function};
}

GRand *unit_dice(void)
{
    return g_rand_new_with_seed(SEED);
}

GByteArray *unit_random_bytes(GRand *dice, guint size)
{
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_sized_new(size + 1), size);
    for (guint i = 0; i < size; i++)
        bytes->data[i] = (guint8)g_rand_int(dice);
    return bytes;
}

const char *unit_pick(GRand *dice, const char *const *choices)
{
    return choices[g_rand_int_range(dice, 0, (gint32)g_strv_length((char **)choices))];
}

char *unit_requote(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

json_t *unit_json(const char *text)
{
    g_autofree char *quoted = unit_requote(text);
    return must(json_loads(quoted, JSON_DECODE_ANY, NULL));
}

void unit_socket_pair(int ends[2])
{
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
}

gint64 unit_figure(Store *store, const char *sql)
{
    g_auto(Query) query = query_start(store, sql, "");
    g_assert_true(query_next(&query));
    return query_integer(&query, 0);
}

Scratch *unit_folder(void)
{
    return must(scratch_new(g_get_tmp_dir(), NULL));
}

char *unit_sh(const Scratch *folder, const char *script)
{
    char *output = NULL;
    int status = -1;
    const char *const *environment =
        STRV("PATH=/usr/bin:/bin", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1");
    g_spawn_sync(folder->path, (char **)STRV("/bin/sh", "-ec", script), (char **)environment, 0,
                 NULL, NULL, &output, NULL, &status, NULL);
    g_assert_cmpint(status, ==, 0);
    return output;
}

void unit_assert_sh(const Scratch *folder, const char *script, const char *expected)
{
    g_autofree char *output = unit_sh(folder, script);
    g_assert_cmpstr(output, ==, expected);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < test_count; i++)
        g_test_add_func(tests[i].path, tests[i].function);
    return g_test_run();
}
