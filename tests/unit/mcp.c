/* The protocol alone, with tools that are made up. */
#include <sys/socket.h>

#include "base/threads.h"
#include "engine/mcp.h"
#include "engine/mcp_door.h"
#include "engine/tools.h"
#include "server/mcp/answers.h"
#include "unit.h"
#include "wire/io.h"

#define PATIENCE_MS 20000
#define REQUEST(id, rest) "{'jsonrpc':'2.0','id':" #id ",'method':" rest "}"
#define CALL(id, name) REQUEST(id, "'tools/call','params':{'name':'" name "'}")

enum { ECHO_TOOL, FAIL_TOOL, WAIT_TOOL };

typedef struct {
    int ours, theirs, stop;
    Workers workers;
} Line;

static json_t *call(void *data, McpCall *asked, GError **error)
{
    g_autofree char *text = json_to_line(asked->arguments);
    if (asked->index == ECHO_TOOL)
        return mcp_result(text, NULL);
    if (asked->index == WAIT_TOOL)
        io_wait(asked->cancel, POLLIN, &wait_forever);
    fail(error, ERROR_FAILED, "it broke \xff");
    return NULL;
}

static void serve(void *data)
{
    Line *line = data;
    g_autoptr(json_t) tools =
        json_pack("[{ss} {ss} {ss}]", "name", "echo", "name", "fail", "name", "wait");
    McpServer server = {"Be good.",    tools,           call, NULL, MCP_LINE_MAX,
                        MCP_CALLS_MAX, .progress_ms = 1};
    mcp_serve(&server, line->theirs, line->theirs, line->stop);
    shutdown(line->theirs, SHUT_RDWR);
}

static Line *line_new(void)
{
    int pair[2];
    unit_socket_pair(pair);
    Line *line = g_memdup2(&(Line){pair[0], pair[1], flag_new()}, sizeof(Line));
    workers_start(&line->workers, serve, line);
    return line;
}

static void line_free(Line *line)
{
    flag_raise(line->stop);
    workers_wait(&line->workers);
    close(line->ours);
    close(line->theirs);
    close(line->stop);
    g_free(line);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Line, line_free)

static void say(const Line *line, const char *text)
{
    g_autofree char *quoted = unit_requote(text), *whole = g_strconcat(quoted, "\n", NULL);
    Wait wait = wait_for(PATIENCE_MS, -1);
    g_assert_true(io_write(line->ours, whole, strlen(whole), &wait));
}

/* Here and below, NULL stands for the end. */
static char *hear(const Line *line)
{
    g_autoptr(GString) heard = g_string_new(NULL);
    Wait wait = wait_for(PATIENCE_MS, -1);
    ssize_t got;
    for (char byte; (got = io_read(line->ours, &byte, 1, &wait)) > 0 && byte != '\n';)
        g_string_append_c(heard, byte);
    g_assert_true(got > 0 || (got == 0 && !heard->len));
    return got ? g_strdup(heard->str) : NULL;
}

static void expect(const Line *line, const char *part)
{
    g_autofree char *heard = hear(line), *quoted = part ? unit_requote(part) : NULL;
    g_assert_cmpint(heard != NULL, ==, part != NULL);
    if (heard && quoted)
        assert_contains(heard, quoted);
}

TEST(each_line_gets_its_reply_or_none)
{
    static const char *const rows[][2] = {
        {REQUEST(1, "'initialize','params':{'protocolVersion':'2024-11-05'}"), "'2024-11-05'"},
        {REQUEST(1, "'initialize','params':{'protocolVersion':'2099-01-01'}"), "'2025-11-25'"},
        {REQUEST(1, "'initialize','params':{'protocolVersion':''}"), "'instructions':'Be good.'"},
        {REQUEST(1, "'initialize'"), "-32602"},
        {"{'jsonrpc':'2.0','method':'notifications/initialized'}", NULL},
        {"{'jsonrpc':'2.0','method':'tools/call','params':{'name':'echo'}}", NULL},
        {"{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':9}}", NULL},
        {"{'jsonrpc':'2.0','id':1,'result':{}}", NULL},
        {" \r", NULL},
        {REQUEST("a", "'ping'") "\r", "'id':'a','result':{}"},
        {REQUEST(2, "'tools/list'"), "{'tools':[{'name':'echo'}"},
        {CALL(3, "echo"), "'text':'{}'}],'isError':false"},
        {REQUEST(3, "'tools/call','params':{'name':'echo','arguments':{'a':'\\u0000'}}"), "\uFFFD"},
        {CALL(4, "fail"), "'text':'it broke \uFFFD'}],'isError':true"},
        {CALL(5, "other"), "'id':5,'error':{'code':-32602"},
        {REQUEST(5, "'tools/call'"), "-32602"},
        {REQUEST(5, "'tools/call','params':{'name':'echo','arguments':[]}"), "-32602"},
        {REQUEST(5, "'ping','params':1"), "-32602"},
        {REQUEST(6, "'resources/list'"), "'id':6,'error':{'code':-32601"},
        {REQUEST(null, "'ping'"), "'2.0','error':{'code':-32600"},
        {REQUEST(7, "7"), "'id':7,'error':{'code':-32600"},
        {"{'id':8,'method':'ping'}", "'id':8,'error':{'code':-32600"},
        {"[" REQUEST(1, "'ping'") "]", "-32600"},
        {"{'jsonrpc'", "'2.0','error':{'code':-32700"},
        {"\xff\xfe\\", "-32700"},
    };
    g_autoptr(Line) line = line_new();
    for (size_t i = 0; i < COUNT(rows); i++) {
        say(line, rows[i][0]);
        if (rows[i][1])
            expect(line, rows[i][1]);
    }
}

TEST(a_cancelled_call_gets_no_reply_and_a_hang_up_ends_the_rest)
{
    g_autoptr(Line) line = line_new();
    say(line, CALL(1, "wait"));
    say(line, CALL(2, "wait"));
    say(line, "{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':1}}");
    say(line, REQUEST(3, "'ping'"));
    expect(line, "'id':3");
    shutdown(line->ours, SHUT_WR);
    expect(line, "'id':2");
    expect(line, NULL);
}

TEST(progress_is_for_a_call_that_asks_and_ends_with_it)
{
    g_autoptr(Line) line = line_new();
    say(line, CALL(1, "wait"));
    say(line, REQUEST(2, "'tools/call','params':{'name':'wait','_meta':{'progressToken':[]}}"));
    say(line, REQUEST(3, "'tools/call','params':{'name':'wait','_meta':{'progressToken':'t'}}"));
    for (int i = 0; i < 2; i++)
        expect(line, "'notifications/progress','params':{'progressToken':'t','progress':");
    shutdown(line->ours, SHUT_WR);
    for (int replies = 0; replies < 3;) {
        g_autofree char *heard = hear(line);
        g_assert_nonnull(heard);
        replies += strstr(heard, "it broke") != NULL;
        g_assert_true(!replies || strstr(heard, "it broke"));
    }
    expect(line, NULL);
}

TEST(calls_at_once_are_limited_and_a_stop_ends_them)
{
    g_autoptr(Line) line = line_new();
    for (int i = 0; i <= MCP_CALLS_MAX; i++)
        say(line, CALL(1, "wait"));
    expect(line, "too many calls");
}

TEST(a_line_is_limited)
{
    g_autoptr(Line) line = line_new();
    g_autofree char *text = g_strnfill(MCP_LINE_MAX + 1, 'x');
    say(line, text + 1);
    expect(line, "-32700");
    say(line, text);
    expect(line, "too long");
    expect(line, NULL);
}

TEST(a_stop_ends_the_wait_for_a_client_that_reads_nothing)
{
    g_autoptr(Line) line = line_new();
    for (Wait now = wait_for(0, -1); io_write(line->ours, "x\nx\nx\nx\n", 8, &now);)
        continue;
}

TEST(every_tool_has_a_schema)
{
    for (const Tool *tool = workspace_tools; tool->name; tool++) {
        g_autoptr(json_t) schema = json_loads(tool->schema, JSON_REJECT_DUPLICATES, NULL);
        g_assert_true(json_has_string(schema, "type", "object"));
    }
}

static const char *text_at(const json_t *result, size_t index)
{
    return json_get_string(json_array_get(json_object_get(result, "content"), index), "text");
}

TEST(a_page_says_what_it_does_not_show)
{
    static const struct {
        const char *content;
        guint64 first, count;
        const char *text, *note;
    } rows[] = {
        {"a\r\nb", 0, 0, "a\r\nb"},
        {"a\nb\nc\n", 2, 1, "b\n", "[It has 3 lines. Go on with offset 3.]"},
        {"a\nb\n", 2, G_MAXINT64, "b\n"},
        {"a\nb\n", 3, 0, "[It has 2 lines.]"},
        {"", 1, 0, "[It has 0 lines.]"},
        {"caf\xe9", 1, 0, "caf\uFFFD",
         "[What is not UTF-8 is shown as \uFFFD. Do not write that back.]"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        g_autoptr(GString) content = g_string_new(rows[i].content);
        g_autoptr(json_t) result = answer_page(content, rows[i].first, rows[i].count);
        g_assert_cmpstr(text_at(result, 0), ==, rows[i].text);
        g_assert_cmpstr(text_at(result, 1), ==, rows[i].note);
    }
}

TEST(a_line_that_fills_a_page_is_cut_between_characters)
{
    g_autoptr(GString) content = g_string_new("x");
    while (content->len <= ANSWER_MAX)
        g_string_append(content, "\u20ac");
    g_autoptr(json_t) result = answer_page(g_string_append(content, "\nnext\n"), 1, 0);
    g_assert_cmpuint(strlen(text_at(result, 0)), <=, ANSWER_MAX);
    g_assert_null(strstr(text_at(result, 0), "\uFFFD"));
    assert_contains(text_at(result, 1), "offset 2. This line is too long");
}

static void append_pages(GString *joined, const GString *content, guint64 count)
{
    for (guint64 first = 1; first;) {
        g_autoptr(json_t) result = answer_page(content, first, count);
        const char *note = text_at(result, 1);
        g_assert_cmpuint(strlen(text_at(result, 0)), <=, ANSWER_MAX);
        g_string_append(joined, text_at(result, 0));
        first = note ? g_ascii_strtoull(strrchr(note, ' '), NULL, 10) : 0;
    }
}

TEST(pages_add_up_to_the_content)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 50; round++) {
        g_autoptr(GString) content = g_string_new(NULL), joined = g_string_new(NULL);
        for (int lines = g_rand_int_range(dice, 0, 30); lines--;) {
            size_t size = (ANSWER_MAX - 1) >> g_rand_int_range(dice, 0, 17);
            g_autofree char *line = g_strnfill(size, (char)('a' + lines));
            g_string_append_printf(content, "%s\n", line);
        }
        g_string_append(content, round % 2 ? "end" : "end\n");
        append_pages(joined, content, (guint64)g_rand_int_range(dice, 0, 5));
        g_assert_true(g_string_equal(joined, content));
    }
}
