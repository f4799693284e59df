/* Changes one member of a JSON request, and leaves every other byte as its client wrote it. */
#pragma once

#include <glib.h>

/* `body` is a valid object with no name twice. `value` is JSON. With an `outer` name, the member is
 * of the object that has that name, which is made if there is none. */
void splice_member(GByteArray *body, const char *outer, const char *name, const char *value);
