#include "server/mcp/answers.h"

#include "base/string_sets.h"
#include "engine/approval.h"
#include "engine/receipt.h"
#include "harness/builtin/text.h"

#define FILE_FIELDS STRV("path", "status", "old_path")
#define SUMMARY_FIELDS                                                                             \
    STRV("workspace_name", "state", "error_message", "created_at", "branch", "base_commit",        \
         "draft_state", "check_result")

/* Those of its members that are not null. */
static json_t *pick(const json_t *object, const char *const *fields)
{
    json_t *picked = json_object();
    for (; *fields; fields++)
        if (!json_is_null(json_object_get(object, *fields)))
            json_object_set(picked, *fields, json_object_get(object, *fields));
    return picked;
}

/* As many items as fit and, as KEY_not_shown, the count of the rest. `total` may be 0. */
static void add_list(json_t *facts, const char *key, const json_t *list, size_t total,
                     const char *const *fields)
{
    json_t *shown = json_array();
    for (size_t i = 0, size = 0; i < json_array_size(list); i++) {
        g_autoptr(json_t) item = pick(json_array_get(list, i), fields);
        if ((size += json_dumpb(item, NULL, 0, JSON_COMPACT) + 1) > ANSWER_MAX)
            break;
        json_array_append(shown, item);
    }
    size_t rest = MAX(total, json_array_size(list)) - json_array_size(shown);
    g_autofree char *rest_key = g_strconcat(key, "_not_shown", NULL);
    json_object_set_new(facts, key, shown);
    if (rest)
        json_object_set_new(facts, rest_key, json_integer((json_int_t)rest));
}

static void add_text(json_t *facts, const char *key, const char *text)
{
    g_autofree char *abridged = text_abridge(text ? text : "", ANSWER_MAX);
    json_object_set_new(facts, key, json_text(abridged));
}

static void add_draft(json_t *facts, const json_t *status)
{
    add_list(facts, "draft", json_object_get(json_object_get(status, "draft"), "files"), 0,
             FILE_FIELDS);
}

static void add_left_out(json_t *facts, const json_t *report)
{
    const json_t *left_out = json_object_get(report, "left_out");
    if (json_array_size(left_out))
        add_list(facts, "left_out", left_out, (size_t)json_get_integer(report, "left_out_count"),
                 STRV("path", "reason"));
}

static json_t *describe_kept(const json_t *kept)
{
    json_t *facts = json_pack("{sI}", "kept", json_get_integer(kept, "kept"));
    add_left_out(facts, kept);
    return facts;
}

/* Takes `facts`. */
static json_t *tell(json_t *facts)
{
    g_autofree char *text = json_to_line(facts);
    return mcp_result(text, facts);
}

json_t *answer_workspaces(const Request *request, GError **error)
{
    json_t *facts = json_object();
    add_list(facts, "workspaces", request->result, 0, SUMMARY_FIELDS);
    return tell(facts);
}

json_t *answer_status(const Request *request, GError **error)
{
    const json_t *status = request->result;
    json_t *facts = pick(status, SUMMARY_FIELDS);
    g_autofree char *environment = approval_explain(json_object_get(status, "environment"));
    if (json_string_length(json_object_get(status, "subfolder")))
        json_object_set(facts, "commands_start_in", json_object_get(status, "subfolder"));
    if (json_get_flag(status, "pooled"))
        add_text(facts, "note", "Nothing was made: this is the one that you have on that branch.");
    add_draft(facts, status);
    add_left_out(facts, status);
    add_text(facts, "environment", environment);
    json_object_set_new(facts, "network",
                        pick(json_object_get(status, "network"), STRV("presets", "allow")));
    return tell(facts);
}

/* A refused host or a limit explains a failure that the output may not. */
static char *word_command(const json_t *facts)
{
    GString *text = g_string_new(json_get_string(facts, "output"));
    const json_t *notes = json_object_get(facts, "notes");
    g_autoptr(json_t) keeping = pick(facts, STRV("kept", "left_out", "left_out_not_shown"));
    g_autofree char *kept = json_to_line(keeping);
    if (text->len && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
    g_string_append_printf(text, "[Exit status %lld.]", json_get_integer(facts, "exit_status"));
    for (size_t i = 0; i < json_array_size(notes); i++)
        g_string_append_printf(text, "\n[Paddock: %s]",
                               json_string_value(json_array_get(notes, i)));
    if (json_object_size(keeping))
        g_string_append_printf(text, "\n[Draft: %s]", kept);
    return g_string_free(text, FALSE);
}

json_t *answer_command(const Request *request, GError **error)
{
    const json_t *kept = json_object_get(request->result, "kept");
    json_t *facts = pick(request->result, STRV("exit_status"));
    g_autofree char *output = excerpt_text(&request->output);
    json_object_set_new(facts, "output", json_string(output));
    if (json_get_flag(request->result, "timed_out"))
        json_array_append_new(request->remarks, json_string("It was killed at its time limit."));
    if (json_array_size(request->remarks))
        json_object_set(facts, "notes", request->remarks);
    if (kept)
        json_object_update_new(facts, describe_kept(kept));
    g_autofree char *text = word_command(facts);
    return mcp_result(text, facts);
}

typedef struct {
    const char *start;
    size_t size;
    guint64 last, lines; /* The last that it has, or 0, and how many there are in all. */
} Page;

/* Its first line is taken however long that is. */
static Page find_page(const GString *content, guint64 first, guint64 count)
{
    Page page = {""};
    bool is_full = false;
    for (const char *line = content->str, *end = line + content->len, *next; line < end;
         line = next) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next + 1 : end;
        if (++page.lines == first)
            page.start = line;
        is_full |= page.lines > first &&
                   (page.lines - first >= count || (size_t)(next - page.start) > ANSWER_MAX);
        if (page.lines >= first && !is_full)
            page = (Page){page.start, (size_t)(next - page.start), page.lines, page.lines};
    }
    return page;
}

json_t *answer_page(const GString *content, guint64 first, guint64 count)
{
    first = MAX(first, 1);
    Page page = find_page(content, first, count ? count : G_MAXUINT64);
    g_autofree char *valid = g_utf8_make_valid(page.start, (gssize)page.size);
    g_autofree char *text = text_abridge(valid, page.size > ANSWER_MAX ? ANSWER_MAX : G_MAXSIZE);
    g_autoptr(GString) note = g_string_new(NULL);
    if (!page.last)
        g_string_printf(note, " It has %" G_GUINT64_FORMAT " lines.", page.lines);
    else if (page.last < page.lines)
        g_string_printf(
            note, " It has %" G_GUINT64_FORMAT " lines. Go on with offset %" G_GUINT64_FORMAT ".",
            page.lines, page.last + 1);
    if (page.size > ANSWER_MAX)
        g_string_append(note, " This line is too long to show whole. run_command can cut it up.");
    if (!g_utf8_validate_len(page.start, page.size, NULL))
        g_string_append(note, " What is not UTF-8 is shown as \uFFFD. Do not write that back.");
    g_autofree char *remark = note->len ? g_strdup_printf("[%s]", note->str + 1) : NULL;
    /* Models' APIs refuse an empty text. */
    json_t *result = mcp_result(page.last ? text : remark, NULL);
    if (page.last && remark)
        mcp_result_add(result, remark);
    return result;
}

static json_t *page_as_asked(const Request *request)
{
    const json_t *arguments = request->call->arguments;
    return answer_page(request->content, (guint64)json_get_integer(arguments, "offset"),
                       (guint64)json_get_integer(arguments, "limit"));
}

json_t *answer_file(const Request *request, GError **error)
{
    if (!memchr(request->content->str, '\0', request->content->len))
        return page_as_asked(request);
    fail(error, ERROR_INVALID,
         "it is binary or UTF-16, and has %zu bytes. Look at it with run_command, as by od, base64 "
         "or iconv",
         request->content->len);
    return NULL;
}

json_t *answer_written(const Request *request, GError **error)
{
    json_t *facts = pick(request->result, STRV("path"));
    json_object_update_new(facts, describe_kept(json_object_get(request->result, "kept")));
    return tell(facts);
}

json_t *answer_folder(const Request *request, GError **error)
{
    json_t *facts = pick(request->result, STRV("path"));
    add_list(facts, "entries", json_object_get(request->result, "entries"), 0,
             STRV("name", "type", "size"));
    if (json_get_flag(request->result, "truncated"))
        json_object_set_new(facts, "truncated", json_true());
    return tell(facts);
}

json_t *answer_kept(const Request *request, GError **error)
{
    json_t *facts = describe_kept(json_object_get(request->result, "kept"));
    add_draft(facts, json_object_get(request->result, "workspace"));
    return tell(facts);
}

json_t *answer_dropped(const Request *request, GError **error)
{
    size_t count = json_array_size(json_object_get(request->result, "dropped"));
    json_t *facts = json_pack("{sI}", "dropped", (json_int_t)count);
    add_draft(facts, json_object_get(request->result, "workspace"));
    return tell(facts);
}

json_t *answer_patch(const Request *request, GError **error)
{
    return request->content->len
               ? page_as_asked(request)
               : mcp_result("[The draft is empty. What commands change joins it by keep.]", NULL);
}

/* With the draft, so that a pass without the files that were never kept is seen for what it is. */
json_t *answer_check(const Request *request, GError **error)
{
    const json_t *check = json_object_get(request->result, "check");
    if (!json_is_object(check)) {
        const char *cause = json_get_string(request->result, "error");
        fail(error, ERROR_FAILED, "%s", cause ? cause : "the check was stopped before it began");
        return NULL;
    }
    json_t *facts = pick(check, STRV("result"));
    g_autofree char *receipt = receipt_markdown(check, true);
    add_draft(facts, json_object_get(request->result, "workspace"));
    add_text(facts, "receipt", receipt);
    return tell(facts);
}

json_t *answer_proposal(const Request *request, GError **error)
{
    const char *id = json_get_string(json_object_get(request->result, "proposed"), "id");
    g_autofree char *text =
        id ? g_strdup_printf(
                 "It is proposed. Ask the person to read it with `paddock env show "
                 "%1$s`, and to approve it with `paddock env approve %1$s --id %2$.12s`.",
                 json_get_string(request->result, "workspace_name"), id)
           : g_strdup("Just that is approved already.");
    return mcp_result(text, NULL);
}
