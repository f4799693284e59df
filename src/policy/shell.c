#include "policy/shell.h"

#include "base/string_sets.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"
#define WORD_ENDS " \t\r\n;&|()<>"

typedef struct {
    char *delimiter;
    SimpleCommand *command;
} Document;

typedef struct {
    const char *at;
    GPtrArray *commands;
    GArray *documents; /* Those that begin after this line. */
    int depth;
    bool has_given_up;
} Parser;

static void command_free(void *data)
{
    g_autofree SimpleCommand *command = data;
    g_ptr_array_unref(command->words);
    g_ptr_array_unref(command->inputs);
    g_ptr_array_unref(command->variables);
    g_string_free(command->fed, TRUE);
}

static SimpleCommand *begin_command(Parser *parser, const SimpleCommand *within)
{
    SimpleCommand *command = g_new(SimpleCommand, 1);
    *command = (SimpleCommand){string_list_new(), string_list_new(), string_list_new(),
                               g_string_new(NULL), .within = within};
    g_ptr_array_add(parser->commands, command);
    if (parser->depth > SHELL_DEPTH_MAX || parser->commands->len > SHELL_COMMANDS_MAX) {
        parser->has_given_up = true;
        parser->at += strlen(parser->at);
    }
    return command;
}

static bool skip(Parser *parser, const char *text)
{
    bool is_there = strncmp(parser->at, text, strlen(text)) == 0;
    parser->at += is_there ? strlen(text) : 0;
    return is_there;
}

static void parse_list(Parser *parser, char closer, const SimpleCommand *within);

/* Arithmetic, an array or a pattern: nothing in it is a command. */
static void skip_parentheses(Parser *parser)
{
    int depth = 0;
    do
        depth += (*parser->at == '(') - (*parser->at == ')');
    while (*++parser->at && depth > 0);
}

/* ${#NAME} and ${NAME:+word} say only whether it is set. */
static void note_variable(const char *after_dollar, SimpleCommand *command)
{
    const char *name = after_dollar + (*after_dollar == '{');
    size_t length = strspn(name, NAME_CHARACTERS);
    bool only_tests = name != after_dollar && name[length + (name[length] == ':')] == '+';
    if (length && !only_tests)
        g_ptr_array_add(command->variables, g_strndup(name, length));
}

/* One piece of a word, of those that mean the same inside double quotes and outside. */
static void parse_piece(Parser *parser, SimpleCommand *command, GString *word)
{
    if (strncmp(parser->at, "$((", 3) == 0) {
        parser->at++;
        skip_parentheses(parser);
    } else if (skip(parser, "$(") || skip(parser, "`")) {
        parse_list(parser, parser->at[-1] == '`' ? '`' : ')', command);
        g_string_append_c(word, '_');
    } else if (!skip(parser, "\\\n")) {
        if (*parser->at == '$')
            note_variable(parser->at + 1, command);
        parser->at += parser->at[0] == '\\' && parser->at[1];
        g_string_append_c(word, *parser->at++);
    }
}

static char *parse_word(Parser *parser, SimpleCommand *command, char closer)
{
    GString *word = g_string_new(NULL);
    parser->at += strspn(parser->at, " \t");
    while (*parser->at && *parser->at != closer && !strchr(WORD_ENDS, *parser->at)) {
        if (skip(parser, "'") || skip(parser, "$'")) {
            size_t length = strcspn(parser->at, "'");
            g_string_append_len(word, parser->at, (gssize)length);
            parser->at += length;
            skip(parser, "'");
        } else if (skip(parser, "\"")) {
            while (*parser->at && !skip(parser, "\""))
                parse_piece(parser, command, word);
        } else {
            parse_piece(parser, command, word);
        }
        if (parser->at[0] == '(' && parser->at[1] != ')')
            skip_parentheses(parser);
    }
    return g_string_free(word, FALSE);
}

static void parse_redirection(Parser *parser, SimpleCommand *command, char closer)
{
    bool is_string = skip(parser, "<<<");
    bool is_document = !is_string && (skip(parser, "<<-") || skip(parser, "<<"));
    bool is_input = *parser->at == '<';
    if (!is_string && !is_document)
        parser->at += strspn(parser->at, "<>&|");
    g_autofree char *word = parse_word(parser, command, closer);
    if (is_document)
        g_array_append_val(parser->documents, ((Document){g_steal_pointer(&word), command}));
    else if (is_string)
        g_string_append(command->fed, word);
    else if (is_input || g_str_has_prefix(word, "/dev/tcp/"))
        g_ptr_array_add(command->inputs, g_steal_pointer(&word));
    else if (!g_ascii_isdigit(*word) && !g_str_has_prefix(word, "/dev/"))
        command->writes_file = true;
}

static void parse_documents(Parser *parser)
{
    for (guint i = 0; i < parser->documents->len; i++) {
        Document *document = &g_array_index(parser->documents, Document, i);
        while (*parser->at) {
            g_autofree char *line = g_strndup(parser->at, strcspn(parser->at, "\n"));
            parser->at += strlen(line);
            skip(parser, "\n");
            if (g_str_equal(line + strspn(line, "\t"), document->delimiter))
                break;
            g_string_append_printf(document->command->fed, "%s\n", line);
        }
        g_free(document->delimiter);
    }
    g_array_set_size(parser->documents, 0);
}

static void add_word(SimpleCommand *command, char *word)
{
    g_ptr_array_add(command->words, word);
    /* What came before is `function NAME`, if anything. */
    if (g_str_equal(word, "{"))
        g_ptr_array_set_size(command->words, 0);
}

typedef enum { GOES_ON, ENDS, PIPES, WAS_PATTERN } Effect;

static Effect parse_token(Parser *parser, SimpleCommand *command, char closer)
{
    const char *after_number = parser->at + strspn(parser->at, G_CSET_DIGITS);
    if (skip(parser, "()") || skip(parser, ")"))
        return WAS_PATTERN; /* Of `case`, or a function's name. */
    if (skip(parser, "||") || skip(parser, ";"))
        return ENDS;
    if (skip(parser, "|&") || skip(parser, "|"))
        return PIPES;
    if (strncmp(parser->at, "((", 2) == 0) {
        skip_parentheses(parser);
    } else if (skip(parser, "(") || skip(parser, "<(") || skip(parser, ">(")) {
        parse_list(parser, ')', NULL);
    } else if (*after_number == '<' || *after_number == '>' || strncmp(parser->at, "&>", 2) == 0) {
        parser->at = after_number;
        parse_redirection(parser, command, closer);
    } else if (*parser->at == '#') {
        parser->at += strcspn(parser->at, "\n");
    } else if (skip(parser, "&") || skip(parser, "\n")) {
        if (parser->at[-1] == '\n')
            parse_documents(parser);
        return ENDS;
    } else if (!skip(parser, " ") && !skip(parser, "\t") && !skip(parser, "\r") &&
               !skip(parser, "\\\n")) {
        add_word(command, parse_word(parser, command, closer));
    }
    return GOES_ON;
}

static void parse_list(Parser *parser, char closer, const SimpleCommand *within)
{
    parser->depth++;
    SimpleCommand *command = begin_command(parser, within), *first_of_pipe = command;
    while (*parser->at && *parser->at != closer) {
        Effect effect = parse_token(parser, command, closer);
        for (SimpleCommand *each = first_of_pipe; effect == WAS_PATTERN && each;
             each = each->piped_to)
            g_ptr_array_set_size(each->words, 0);
        if (effect == GOES_ON ||
            (effect != WAS_PATTERN && !command->words->len && !command->inputs->len))
            continue;
        SimpleCommand *next = begin_command(parser, within);
        command->piped_to = effect == PIPES ? next : NULL;
        first_of_pipe = effect == PIPES ? first_of_pipe : next;
        command = next;
    }
    parser->at += *parser->at != '\0';
    parser->depth--;
}

GPtrArray *shell_split(const char *script)
{
    g_autoptr(GPtrArray) commands = g_ptr_array_new_with_free_func(command_free);
    g_autoptr(GArray) documents = g_array_new(FALSE, FALSE, sizeof(Document));
    Parser parser = {script, commands, documents, 0, false};
    parse_list(&parser, '\0', NULL);
    parse_documents(&parser);
    return parser.has_given_up ? NULL : g_steal_pointer(&commands);
}
