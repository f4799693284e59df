#include "provider/hosted/script.h"

#include "base/ids.h"

/* The caller tries a few times too. */
#define RETRYING_MS 10000
#define FOLDER_MADE "paddock-folder-made"

bool steward_post_form(const Steward *steward, const char *path, const char *text_field,
                       const char *text, const char *file_field, GBytes *content, const Wait *wait,
                       GError **error)
{
    static const char part[] = "--%s\r\nContent-Disposition: form-data; name=\"%s\"%s\r\n\r\n";
    g_autofree char *boundary = secret_new("");
    GString *form = g_string_new(NULL);
    if (text_field) {
        g_string_append_printf(form, part, boundary, text_field, "");
        g_string_append_printf(form, "%s\r\n", text);
    }
    g_string_append_printf(form, part, boundary, file_field, "; filename=\"input\"");
    g_string_append_len(form, g_bytes_get_data(content, NULL), (gssize)g_bytes_get_size(content));
    g_string_append_printf(form, "\r\n--%s--\r\n", boundary);

    g_autoptr(GBytes) body = g_string_free_to_bytes(form);
    g_autofree char *type = g_strconcat("multipart/form-data; boundary=", boundary, NULL);
    g_autoptr(Headers) headers = headers_new();
    headers_add(headers, "content-type", type);
    RestCall call = {"POST", path, .body = body, .headers = headers};
    return hosted_call(steward->hosted, steward->service, &call, wait, NULL, error);
}

static GString *run(const Steward *steward, const char *script, const Wait *wait, GError **error)
{
    g_autofree char *whole = g_strconcat(SAFE_PATH, script, NULL);
    return steward->run(steward, whole, wait, error);
}

/* An upload can be read by anybody, so it goes into a folder that nobody else can enter. */
static bool make_folder(const Steward *steward, const char *folder, const char *stale,
                        const Wait *wait, GError **error)
{
    g_autofree char *script =
        g_strdup_printf("rm -rf %s; mkdir -m 700 %s && echo " FOLDER_MADE, stale, folder);
    g_autoptr(GString) output = run(steward, script, wait, error);
    return output &&
           (strstr(output->str, FOLDER_MADE) ||
            fail(error, ERROR_FAILED, "cannot make a folder in the sandbox at %s: %.200s",
                 steward->service->title, g_strdelimit(g_strstrip(output->str), "\n", ' ')));
}

/* Each try has its own folder, as the one before may still be under way. `stale` lists those. */
static GString *run_with_input(const Steward *steward, const char *script, GBytes *input,
                               GString *stale, const Wait *wait, GError **error)
{
    g_autofree char *folder = secret_new("/tmp/paddock-input-");
    g_autofree char *path = g_strconcat(folder, "/input", NULL);
    bool is_there = make_folder(steward, folder, stale->str, wait, error) &&
                    steward->upload(steward, path, input, wait, error);
    g_string_append_printf(stale, " %s", folder);
    g_autofree char *fed = g_strdup_printf("exec <%s; rm -rf %s\n%s", path, folder, script);
    return is_there ? run(steward, fed, wait, error) : NULL;
}

GString *steward_execute(const Steward *steward, const char *script, GBytes *input,
                         const Wait *wait, GError **error)
{
    g_autoptr(GString) stale = g_string_new(NULL);
    gint64 last_try = now_ms() + RETRYING_MS;
    guint round = 0;
    do {
        g_autoptr(GError) cause = NULL;
        GString *output = input ? run_with_input(steward, script, input, stale, wait, &cause)
                                : run(steward, script, wait, &cause);
        if (output)
            return output;
        if (!error_is(cause, ERROR_UNAVAILABLE) || now_ms() > last_try) {
            fail_with(error, &cause);
            return NULL;
        }
    } while (rest_pause(&round, wait, "the sandbox to answer", error));
    return NULL;
}
