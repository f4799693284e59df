/* Tables as RFC 4180 has them. */
#pragma once

#include "base/json.h"

/* A line for the names of `columns`, an array of strings, and one for each object of `rows`. Text
 * that a spreadsheet would take for a formula gets an apostrophe in front. */
char *csv_format(const json_t *columns, const json_t *rows);
