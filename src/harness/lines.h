/* Splits what an agent prints into JSON values, one a line. */
#pragma once

#include "base/json.h"

/* A longer line is passed over. */
#define AGENT_LINE_MAX ((size_t)32 << 20)

typedef struct {
    GString *pending;
    size_t start;   /* Of the first line not yet taken. */
    size_t scanned; /* There is no newline from `start` to here. */
    bool skipping;
} Lines;

void lines_init(Lines *lines);
void lines_clear(Lines *lines);
void lines_feed(Lines *lines, const char *bytes, size_t size);

/* One line, which this may change, as an object or an array. NULL if it is neither. */
json_t *lines_parse(char *line, size_t size);

/* The next line that is a JSON object, or NULL if there is none yet. */
json_t *lines_next(Lines *lines);
