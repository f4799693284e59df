#include "provider/remote/record.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/ids.h"
#include "base/string_sets.h"

#define FILE_NAME "record.json"
#define NAME_PREFIX "paddock-"
#define NAME_DIGITS 20

static const struct {
    const char *key;
    size_t offset;
} texts[] = {
    {"provider", offsetof(Record, provider)},   {"place", offsetof(Record, place)},
    {"secret", offsetof(Record, secret)},       {"id", offsetof(Record, id)},
    {"image", offsetof(Record, image)},         {"isolation", offsetof(Record, isolation)},
    {"folder", offsetof(Record, first_folder)}, {"identity", offsetof(Record, identity)},
};

Record *record_new(const char *parent, const char *provider, const char *place)
{
    char *name = secret_new(NAME_PREFIX);
    name[strlen(NAME_PREFIX) + NAME_DIGITS] = '\0';
    Record *record = g_new(Record, 1);
    char *folder = g_build_filename(parent, name, NULL);
    *record = (Record){name,
                       folder,
                       g_strdup(folder),
                       g_strdup(provider),
                       g_strdup(place),
                       .secret = secret_new(""),
                       .facts = json_object()};
    return record;
}

static bool is_copy(const Record *record)
{
    g_autofree char *original = path_real(record->first_folder);
    return original && !g_str_equal(original, record->folder);
}

Record *record_load(const char *parent, const char *name, GError **error)
{
    g_autoptr(Record) record = g_new0(Record, 1);
    record->name = g_strdup(name);
    record->folder = g_build_filename(parent, name, NULL);
    g_autofree char *file = g_build_filename(record->folder, FILE_NAME, NULL);
    if (access(file, F_OK) < 0 && errno == ENOENT) {
        fail(error, ERROR_NOT_FOUND, "there is no %s", file);
        return NULL;
    }
    g_autoptr(json_t) json = json_read_file(file, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        G_STRUCT_MEMBER(char *, record, texts[i].offset) =
            json_to_bytes(json_object_get(json, texts[i].key));
    record->facts = json_incref(json_object_get(json, "facts"));
    record->is_lasting = json_get_flag(json, "is_lasting");
    bool is_whole = record->first_folder && record->provider && record->place && record->secret &&
                    record->facts;
    if (is_whole && !is_copy(record))
        return g_steal_pointer(&record);
    fail(error, is_whole ? ERROR_NOT_FOUND : ERROR_FAILED, "%s is %s", file,
         is_whole ? "a copy" : "damaged, or cannot be read");
    return NULL;
}

void record_free(Record *record)
{
    if (!record)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(G_STRUCT_MEMBER(char *, record, texts[i].offset));
    json_decref(record->facts);
    g_free(record->name);
    g_free(record->folder);
    g_free(record);
}

bool record_save(const Record *record, GError **error)
{
    g_autoptr(json_t) json =
        json_pack("{sO sb}", "facts", record->facts, "is_lasting", record->is_lasting);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        json_object_set_new(json, texts[i].key,
                            json_bytes(G_STRUCT_MEMBER(char *, record, texts[i].offset)));
    g_autofree char *text = json_to_line(json);
    g_autofree char *file = g_build_filename(record->folder, FILE_NAME, NULL);
    return (g_mkdir_with_parents(record->folder, 0700) == 0 ||
            fail_errno(error, "cannot create %s", record->folder)) &&
           g_file_set_contents_full(file, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

bool record_set_id(Record *record, const char *id, GError **error)
{
    string_replace(&record->id, id);
    return record_save(record, error);
}

void record_delete(const Record *record)
{
    folder_remove(record->folder, NULL);
}
