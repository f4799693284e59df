/* The web app's files. tools/embed-web writes the table, which is empty where there is no Node. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *name, *content_type;
    const char *plain, *gzipped;
    size_t plain_size, gzipped_size;
} Asset;

/* Ends in a NULL name. */
extern const Asset web_assets[];
