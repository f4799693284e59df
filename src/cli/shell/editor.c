#include "cli/shell/editor.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define HISTORY_LINES 1000
#define MARK_PASTES "\033[?2004h"
#define MARK_NO_PASTES "\033[?2004l"
#define PASTE_END "\033[201~"

struct Editor {
    EditLine *line;
    History *history;
    char *history_file;
    const char *prompt;
    Completer *complete;
    void *data;
    bool was_interrupted;
};

static Editor *editor_of(EditLine *line)
{
    void *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *give_prompt(EditLine *line)
{
    return editor_of(line)->prompt;
}

/* Types as much as all the candidates agree on. If that is nothing, lists them. */
static unsigned char complete_word(EditLine *line, int key)
{
    const Editor *editor = editor_of(line);
    const LineInfo *typed = el_line(line);
    g_autofree char *before = g_strndup(typed->buffer, (gsize)(typed->cursor - typed->buffer));
    char *start = strrchr(before, ' ') ? strrchr(before, ' ') + 1 : before;
    g_autofree char *word = g_strdup(start);
    *start = '\0';
    g_autoptr(GPtrArray) words = string_list_new();
    editor->complete(editor->data, before, words);

    g_autoptr(GString) shared = NULL, listed = g_string_new(NULL);
    for (guint i = 0; i < words->len; i++) {
        g_autofree char *candidate = g_strconcat(words->pdata[i], " ", NULL);
        if (!g_str_has_prefix(candidate, word))
            continue;
        g_string_append_printf(listed, "%s ", candidate);
        shared = shared ? shared : g_string_new(candidate);
        while (!g_str_has_prefix(candidate, shared->str))
            g_string_truncate(shared, shared->len - 1);
    }
    if (!shared)
        return CC_ERROR;
    if (shared->len > strlen(word))
        return el_insertstr(line, shared->str + strlen(word)) == 0 ? CC_REFRESH : CC_ERROR;
    printf("\n%s\n", listed->str);
    return CC_REDISPLAY;
}

/* A paste is text, and none of it is keys: nothing happens until the person presses Enter. */
static unsigned char on_paste(EditLine *line, int key)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t mark = strlen(PASTE_END);
    for (wchar_t c; el_wgetc(line, &c) == 1;) {
        if (c)
            g_string_append_unichar(text, (gunichar)c);
        if (text->len >= mark && g_str_equal(text->str + text->len - mark, PASTE_END)) {
            g_string_truncate(text, text->len - mark);
            break;
        }
    }
    g_strdelimit(text->str, "\r", '\n');
    while (text->len && text->str[text->len - 1] == '\n')
        g_string_truncate(text, text->len - 1);
    return !text->len || el_insertstr(line, text->str) == 0 ? CC_REFRESH : CC_ERROR;
}

/* Where a paste is not marked, its tabs are text too. */
static unsigned char on_tab(EditLine *line, int key)
{
    const LineInfo *typed = el_line(line);
    bool is_command = typed->lastchar > typed->buffer && *typed->buffer == '/';
    if (is_command)
        return complete_word(line, key);
    return el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR;
}

Editor *editor_open(const char *history_file, Completer *complete, void *data)
{
    /* In any other locale, libedit would drop what is not ASCII. */
    setlocale(LC_CTYPE, "C.UTF-8");
    static Editor only;
    Editor *editor = &only;
    *editor = (Editor){el_init("paddock", stdin, stdout, stderr),
                       history_init(),
                       g_strdup(history_file),
                       "",
                       complete,
                       data};
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_LINES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    history(editor->history, &event, H_LOAD, history_file);
    EditLine *line = editor->line;
    el_set(line, EL_CLIENTDATA, editor);
    el_set(line, EL_PROMPT, give_prompt);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_SIGNAL, 1);
    el_set(line, EL_HIST, history, editor->history);
    el_set(line, EL_ADDFN, "complete", "Complete the word", on_tab);
    el_set(line, EL_ADDFN, "paste", "Insert what is pasted", on_paste);
    static const char *const keys[][2] = {{"^I", "complete"},
                                          {"\\e[200~", "paste"},
                                          {"^R", "em-inc-search-prev"},
                                          {"^W", "ed-delete-prev-word"},
                                          {"\\e[3~", "ed-delete-next-char"}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
    el_source(line, NULL);
    return editor;
}

static void tell_terminal(const char *code)
{
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        fputs(code, stdout);
    fflush(stdout);
}

char *editor_read(Editor *editor, const char *prompt)
{
    editor->prompt = prompt;
    int count;
    tell_terminal(MARK_PASTES);
    const char *text = el_gets(editor->line, &count);
    editor->was_interrupted = count < 0 && errno == EINTR;
    tell_terminal(MARK_NO_PASTES);
    if (!text || count <= 0) {
        fputs(isatty(STDIN_FILENO) ? "\n" : "", stdout);
        return editor->was_interrupted ? g_strdup("") : NULL;
    }
    size_t length = strlen(text);
    while (length && strchr("\r\n", text[length - 1]))
        length--;
    char *line = g_strndup(text, length);
    /* As in a shell, a line that begins with a space is not remembered. */
    if (*line && *line != ' ' && isatty(STDIN_FILENO)) {
        HistEvent event;
        history(editor->history, &event, H_ENTER, line);
        history(editor->history, &event, H_SAVE, editor->history_file);
    }
    return line;
}

bool editor_was_interrupted(const Editor *editor)
{
    return editor->was_interrupted;
}

bool editor_has_more(void)
{
    return isatty(STDIN_FILENO) && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0;
}
