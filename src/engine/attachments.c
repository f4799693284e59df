#include "engine/attachments.h"

#include <string.h>

#include "base/ids.h"
#include "sandbox/transfer.h"

#define FOLDER "attachments"

static size_t decoded_size(const char *base64)
{
    return strcspn(base64, "=") * 3 / 4;
}

bool is_base64(const char *text)
{
    const char *end = text + strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/");
    return strlen(text) % 4 == 0 && strlen(end) <= 2 && !end[strspn(end, "=")];
}

bool attachments_fit(const json_t *given)
{
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *data = json_get_string(json_array_get(given, i), "data_b64");
        total += data ? decoded_size(data) : 0;
    }
    return total <= ATTACHMENT_BYTES_MAX;
}

bool attachments_check(const json_t *given, GError **error)
{
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *name = json_get_string(json_array_get(given, i), "filename");
        const char *data = json_get_string(json_array_get(given, i), "data_b64");
        if (!name || !data || !is_base64(data) || !path_is_plain(path_leaf(name)) ||
            strlen(path_leaf(name)) > NAME_MAX)
            return fail(error, ERROR_INVALID,
                        "each of the attachments needs a \"filename\", and its bytes in base64 as "
                        "\"data_b64\"");
    }
    return (json_array_size(given) <= ATTACHMENTS_MAX && attachments_fit(given)) ||
           fail(error, ERROR_INVALID,
                "a message can have %d attachments, of %zu MiB in all. Put a larger file in with "
                "`paddock cp`",
                ATTACHMENTS_MAX, ATTACHMENT_BYTES_MAX >> 20);
}

static bool put(Archive *archive, const Attachment *attachment)
{
    gsize size;
    g_autofree guchar *bytes = g_base64_decode(attachment->base64, &size);
    Entry entry = {ENTRY_FILE, 0644, size, .path = attachment->path + strlen(SANDBOX_HOME "/")};
    return archive_put(archive, &entry) && (!size || archive_put_chunk(archive, bytes, size)) &&
           archive_put_chunk(archive, NULL, 0);
}

static void attachment_clear(void *data)
{
    g_free(((Attachment *)data)->path);
}

GArray *attachments_deliver(const Box *box, const json_t *given, GError **error)
{
    g_autoptr(GArray) attachments = g_array_new(FALSE, FALSE, sizeof(Attachment));
    g_array_set_clear_func(attachments, attachment_clear);
    if (!json_array_size(given))
        return g_steal_pointer(&attachments);
    auto_archive Archive archive = {.fd = -1};
    if (!transfer_open(box->sandbox, GUEST_PUT, SANDBOX_HOME, NULL, &wait_forever, &archive, error))
        return NULL;
    bool written = true;
    for (size_t i = 0; written && i < json_array_size(given); i++) {
        const json_t *item = json_array_get(given, i);
        const char *type = json_get_string(item, "mime_type");
        g_autofree char *id = id_new();
        Attachment attachment = {
            g_build_filename(SANDBOX_HOME, FOLDER, id, path_leaf(json_get_string(item, "filename")),
                             NULL),
            type ? type : "application/octet-stream", json_get_string(item, "data_b64")};
        g_array_append_val(attachments, attachment);
        written = put(&archive, &attachment);
    }
    return transfer_confirm(&archive, written, error) ? g_steal_pointer(&attachments) : NULL;
}

json_t *attachments_describe(const GArray *attachments)
{
    json_t *list = json_array();
    for (guint i = 0; attachments && i < attachments->len; i++) {
        const Attachment *each = &g_array_index(attachments, Attachment, i);
        g_autofree char *folder = g_path_get_dirname(each->path);
        json_array_append_new(
            list, json_pack("{ss ss ss sI ss}", "attachment_id", path_leaf(folder), "filename",
                            path_leaf(each->path), "mime_type", each->mime_type, "size_bytes",
                            (json_int_t)decoded_size(each->base64), "sandbox_path", each->path));
    }
    return list;
}

char *attachments_mention(const char *text, const GArray *attachments)
{
    GString *whole = g_string_new(text);
    for (guint i = 0; i < attachments->len; i++)
        g_string_append_printf(whole, "%s\nAttached: %s", i ? "" : "\n",
                               g_array_index(attachments, Attachment, i).path);
    return g_string_free(whole, FALSE);
}
