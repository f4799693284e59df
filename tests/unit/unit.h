/* Unit tests need no namespace and no network, so they run inside a Paddock sandbox too. */
#pragma once

#include "base/files.h"
#include "base/json.h"
#include "base/string_sets.h"
#include "store/workspaces.h"
#include "wire/scope.h"

void unit_register(const char *file, const char *name, GTestFunc function);

#define TEST(name)                                                                                 \
    static void test_##name(void);                                                                 \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        unit_register(__FILE__, #name, test_##name);                                               \
    }                                                                                              \
    static void test_##name(void)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            g_error("line %d: \"%s\" is not in \"%s\"", __LINE__, part, text);                     \
    } while (0)

/* The same numbers on every run. */
GRand *unit_dice(void);
GByteArray *unit_random_bytes(GRand *dice, guint size);
const char *unit_pick(GRand *dice, const char *const *choices);
#define PICK(dice, ...) unit_pick(dice, STRV(__VA_ARGS__))

/* The tests write JSON with single quotes, for the reader's sake. These make them double. */
char *unit_requote(const char *text);
json_t *unit_json(const char *text);

/* Neither end blocks. */
void unit_socket_pair(int ends[2]);

/* The one number that the query gives. */
gint64 unit_figure(Store *store, const char *sql);

Scratch *unit_folder(void);

/* Runs a shell script in the folder, requires it to succeed, and returns its output. */
char *unit_sh(const Scratch *folder, const char *script);
void unit_assert_sh(const Scratch *folder, const char *script, const char *expected);

static inline WorkspaceRow unit_row(char *id, char *name, char *team, char *person, char *project)
{
    return (WorkspaceRow){id,   name, team, person, project, "", "", "", "",  "",
                          NULL, "",   "",   "",     "",      "", "", "", "{}"};
}
