#include "base/ini_edit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/ini.h"
#include "base/string_sets.h"
#include "wire/scope.h"

typedef struct {
    const char *section, *key;
    GPtrArray *lines; /* Each with its end. Line 1 is the first. */
    int place;        /* The line that the new ones follow, or 0 if there is no such section. */
    bool has_key;
} Edit;

bool ini_same_section(const char *one, const char *other)
{
    size_t word = strcspn(one, " ");
    return g_ascii_strncasecmp(one, other, word) == 0 && g_str_equal(one + word, other + word);
}

static bool strike_out(void *data, const IniLine *line, GError **error)
{
    Edit *edit = data;
    if (!ini_same_section(line->section, edit->section))
        return true;
    if (!edit->has_key)
        edit->place = line->number;
    if (line->key && g_ascii_strcasecmp(line->key, edit->key) == 0) {
        *(char *)edit->lines->pdata[line->number - 1] = '\0';
        edit->has_key = true;
    }
    return true;
}

static GPtrArray *split_after_ends(const char *text, size_t size)
{
    GPtrArray *lines = string_list_new();
    g_autofree char *whole = g_strndup(text, size);
    for (const char *rest = whole; *rest;) {
        size_t length = strcspn(rest, "\r\n");
        bool has_end = rest[length];
        length += g_str_has_prefix(rest + length, "\r\n") ? 2 : has_end;
        g_ptr_array_add(lines, g_strdup_printf("%.*s%s", (int)length, rest, has_end ? "" : "\n"));
        rest += length;
    }
    return lines;
}

static bool append_line(GString *out, const char *key, const char *value, GError **error)
{
    for (const char *const *quote = STRV("", "\"", "'"); *quote; quote++) {
        g_autofree char *quoted = g_strconcat(*quote, value, *quote, NULL);
        g_autofree char *read = ini_plain_value(quoted);
        if (g_str_equal(read, value) && !strpbrk(value, "\r\n")) {
            g_string_append_printf(out, "%s = %s\n", key, quoted);
            return true;
        }
    }
    return fail(error, ERROR_INVALID,
                "the value of %s must be one line of UTF-8 that fits between \" or '", key);
}

static bool count_key(void *data, const IniLine *line, GError **error)
{
    Edit *edit = data;
    edit->place += line->key && ini_same_section(line->section, edit->section) &&
                   g_str_equal(line->key, edit->key);
    return true;
}

/* A name such as "a=b" or "#a" would be read as something else. */
static bool check_read_back(const GString *text, Edit wanted, guint count, GError **error)
{
    if (text->len > INI_SIZE_MAX)
        return fail(error, ERROR_INVALID, "it would be larger than %d KiB", INI_SIZE_MAX >> 10);
    return (ini_read(text->str, text->len, count_key, &wanted, NULL) &&
            (guint)wanted.place == count) ||
           fail(error, ERROR_INVALID, "\"%s\" cannot be a name in [%s]", wanted.key,
                wanted.section);
}

char *ini_edit(const char *text, size_t size, const char *section, const char *key,
               const char *const *values, GError **error)
{
    g_autoptr(GString) added = g_string_new(NULL), out = g_string_new(NULL);
    for (const char *const *value = values; *value; value++)
        if (!append_line(added, key, *value, error))
            return NULL;
    g_autoptr(GPtrArray) lines = split_after_ends(text, size);
    Edit edit = {section, key, lines};
    if (!ini_read(text, size, strike_out, &edit, error))
        return NULL;
    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(out, "%s%s", (char *)lines->pdata[i],
                               (int)i + 1 == edit.place ? added->str : "");
    if (!edit.place && *values)
        g_string_append_printf(out, "%s[%s]\n%s", out->len ? "\n" : "", section, added->str);
    return check_read_back(out, (Edit){section, key}, g_strv_length((char **)values), error)
               ? g_string_free(g_steal_pointer(&out), FALSE)
               : NULL;
}

/* Whoever held the lock before us has put another file in its place. */
static int lock_current(const char *path, struct stat *ret_status)
{
    for (;;) {
        struct stat named;
        auto_close int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, ret_status) < 0 || stat(path, &named) < 0)
            return -1;
        if (named.st_ino == ret_status->st_ino)
            return steal_fd(&fd);
    }
}

bool ini_edit_file(const char *path, const char *section, const char *key,
                   const char *const *values, GError **error)
{
    struct stat status;
    g_autofree char *folder = g_path_get_dirname(path);
    auto_close int lock =
        g_mkdir_with_parents(folder, 0700) == 0 ? lock_current(path, &status) : -1;
    g_autofree char *real = lock >= 0 ? path_real(path) : NULL;
    if (!real)
        return fail_errno(error, "cannot write %s", path);
    g_autofree char *text = NULL;
    gsize size;
    if (!g_file_get_contents(real, &text, &size, error))
        return false;
    g_autofree char *edited = ini_edit(text, size, section, key, values, error);
    if (!edited)
        return fail_prefix(error, "%s", path);
    return g_file_set_contents_full(real, edited, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    (int)(status.st_mode & 0777), error);
}
