#include "fuzz.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#define PIECE_MAX 16

extern const Target agents_target, archive_target, builtin_target, documents_target, e2b_target,
    git_target, guards_target, http_target, link_target, model_target, names_target,
    openings_target, project_target, requests_target, station_target, terminal_target;

const Target *const targets[] = {
    &agents_target,
    &archive_target,
    &builtin_target,
    &documents_target,
    &e2b_target,
    &git_target,
    &guards_target,
    &http_target,
    &link_target,
    &model_target,
    &names_target,
    &openings_target,
    &project_target,
    &requests_target,
    &station_target,
    &terminal_target,
    NULL,
};

/* GLib's own way to stop is SIGTRAP, after which libFuzzer saves no input. */
static void abort_on_log(const char *domain, GLogLevelFlags level, const char *message, void *data)
{
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING)) {
        g_printerr("%s\n", message);
        abort();
    }
}

void fuzz_prepare(void)
{
    signal(SIGPIPE, SIG_IGN);
    g_log_set_default_handler(abort_on_log, NULL);
}

const Parser *target_choose(const Target *target, Reader *input)
{
    Reader name = take_until(input, '\n');
    for (const Parser *parser = target->parsers; parser->name; parser++)
        if (name.left == strlen(parser->name) && !memcmp(name.at, parser->name, name.left))
            return parser;
    return NULL;
}

static int lowest_free_fd(void)
{
    auto_close int fd = dup(STDERR_FILENO);
    return fd;
}

void parser_try(const Parser *parser, Reader input)
{
    int before = lowest_free_fd();
    parser->try(input);
    g_assert_cmpint(lowest_free_fd(), ==, before);
}

char *text_of(Reader input)
{
    size_t size = input.left ? strnlen((const char *)input.at, input.left) : 0;
    return g_strndup(size ? (const char *)input.at : "", size);
}

Reader take_until(Reader *input, char end)
{
    const uint8_t *found = input->left ? memchr(input->at, end, input->left) : NULL;
    Reader taken = {input->at, found ? (size_t)(found - input->at) : input->left};
    take_skip(input, taken.left + (found != NULL));
    return taken;
}

char *take_line(Reader *input)
{
    return text_of(take_until(input, '\n'));
}

bool pieces_next(Pieces *pieces)
{
    pieces_clear(pieces);
    /* An odd multiplier never makes it 0. */
    pieces->dice *= 2654435761U;
    size_t most = pieces->dice ? 1 + (pieces->dice >> 24) % PIECE_MAX : SIZE_MAX;
    pieces->size = MIN(most, pieces->rest.left);
    pieces->bytes = g_memdup2(pieces->rest.at, pieces->size);
    return pieces->size && take_skip(&pieces->rest, pieces->size);
}

void pieces_clear(Pieces *pieces)
{
    g_clear_pointer(&pieces->bytes, g_free);
}

GString *same_however_cut(Digestion *read, Reader input, const void *variant)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(input.at, input.left);
    g_auto(Pieces) whole = {input}, cut = {input, g_bytes_hash(bytes) | 1};
    g_autoptr(GString) second = g_string_new(NULL);
    GString *first = g_string_new(NULL);
    read(&whole, variant, first);
    read(&cut, variant, second);
    g_assert_cmpmem(first->str, first->len, second->str, second->len);
    return first;
}

Pair pair_new(void)
{
    int ends[2];
    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends));
    return (Pair){ends[0], ends[1]};
}

Pair pair_saying(Reader input)
{
    Pair pair = pair_new();
    pair_say(&pair, input.at, input.left);
    shutdown(pair.far, SHUT_WR);
    return pair;
}

void pair_say(const Pair *pair, const void *bytes, size_t size)
{
    g_assert_true(!size || write(pair->far, bytes, size) == (ssize_t)size);
}

void pair_clear(Pair *pair)
{
    close_fd(&pair->near);
    close_fd(&pair->far);
}

GString *drain(int fd)
{
    GString *all = g_string_new(NULL);
    char chunk[4096];
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) > 0;)
        g_string_append_len(all, chunk, got);
    return all;
}

bool explained(bool ok, GError **error)
{
    g_assert_true(ok ? !*error : *error && *(*error)->message);
    g_clear_error(error);
    return ok;
}

void assert_sendable(const json_t *value)
{
    /* Jansson refuses to write what is not UTF-8. */
    g_assert_nonnull(value);
    g_assert_cmpuint(json_dumpb(value, NULL, 0, JSON_ENCODE_ANY), >, 0);
}

void assert_printable(const char *text, const char *allowed)
{
    assert_utf8(text);
    for (; *text; text = g_utf8_next_char(text))
        g_assert_true(!g_unichar_iscntrl(g_utf8_get_char(text)) || strchr(allowed, *text));
}

bool begins(Reader whole, Reader part)
{
    return part.left <= whole.left && (!part.left || !memcmp(whole.at, part.at, part.left));
}
