#include "gateway/http_syntax.h"

#include <string.h>

#define TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

LineState http_line_add(GString *line, char byte)
{
    bool follows_return = line->len && line->str[line->len - 1] == '\r';
    if (byte == '\n') {
        g_string_truncate(line, line->len - follows_return);
        return LINE_WHOLE;
    }
    if (follows_return || (g_ascii_iscntrl(byte) && byte != '\r' && byte != '\t'))
        return LINE_UNFIT;
    g_string_append_c(line, byte);
    return LINE_OPEN;
}

bool http_header_split(const char *line, char **ret_name, char **ret_value)
{
    size_t length = strspn(line, TOKEN_CHARACTERS);
    if (!length || line[length] != ':')
        return false;
    *ret_name = g_ascii_strdown(line, (gssize)length);
    *ret_value = g_strstrip(g_strdup(line + length + 1));
    return true;
}

bool http_chunk_size(const char *line, guint64 *ret)
{
    g_autofree char *digits = g_strndup(line, strcspn(line, "; "));
    return g_ascii_string_to_unsigned(digits, 16, 0, G_MAXINT64, ret, NULL);
}
