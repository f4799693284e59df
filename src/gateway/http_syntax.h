/* The lines of HTTP/1, read strictly, for the two proxies that write a peer's heads anew. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum { LINE_OPEN, LINE_WHOLE, LINE_UNFIT } LineState;

/* A whole line is without its ending, and the caller empties it. No control character is fit but a
 * tab, and a return before the newline. */
LineState http_line_add(GString *line, char byte);

/* The name is in lower case, and the value has no space around it. Free both with g_free(). */
bool http_header_split(const char *line, char **ret_name, char **ret_value);
/* Extensions are passed over. */
bool http_chunk_size(const char *line, guint64 *ret);
