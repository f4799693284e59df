/* Prints a list of JSON objects as a table. */
#pragma once

#include "base/json.h"

typedef struct {
    const char *heading, *key;
} Column;

/* `columns` ends in a NULL heading. Values are printed as they are, and times to the minute. */
void print_table(const json_t *rows, const Column *columns);
