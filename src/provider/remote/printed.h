/* Reads what other people's programs print. */
#pragma once

#include "base/json.h"

/* As UTF-8, without the space around each, and without the blank ones. */
char **printed_lines(const char *printed);

/* The last few, as one line that is fit for a terminal, with no full stop. */
char *last_words(const char *printed);

/* Whether it has the form of a Record.name. */
bool is_machine_name(const char *text);
/* For Driver.list(), where a machine's name is its id: those of the lines that are names. */
json_t *machines_named(char **lines);
