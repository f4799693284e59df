/* Questions about the files in one folder of a project. All that a Place and these functions return
 * belongs to the Reading, which opens each file once. */
#pragma once

#include "base/string_sets.h"
#include "environment/proposal.h"

typedef struct Reading Reading;

Reading *reading_new(const ProjectFiles *files);
void reading_free(Reading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_free)

typedef struct {
    Reading *reading;
    const char *folder; /* From the top, which is "". */
} Place;

/* Text that lasts as long as the reading. */
const char *place_format(Place place, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* `text` as one word of a command. */
const char *place_quote(Place place, const char *text);

/* The path from the top of a relative one. NULL if that leaves the project. */
const char *place_path(Place place, const char *name);
/* The relative path that leads from one to the other. */
const char *place_way(Place from, Place to);
/* The folder of the file at that path from the top. */
Place place_of(Place any, const char *path);
/* Moves to the parent, unless it is at the top. */
bool place_go_up(Place *place);
/* Moves to the nearest folder at or above it that has the file, if there is one. */
bool place_find_up(Place *place, const char *name);

static inline bool place_is(Place place, Place other)
{
    return g_str_equal(place.folder, other.folder);
}

bool place_has(Place place, const char *name);
bool place_has_program(Place place, const char *name);
/* The first of the names that it has, or NULL. */
const char *place_first(Place place, const char *const *names);

/* The files below it whose relative paths match a regular expression, in order. Vendored packages
 * are left out. */
const char *const *place_list(Place place, const char *regex);

/* NULL if the file is missing, or is not text that can be read whole. */
const char *place_text(Place place, const char *name);
const json_t *place_json(Place place, const char *name);

/* In these regular expressions, ^ and $ match at each line. NULL is a text that nothing matches.
 * A hostile file has a million bytes, so no two neighbouring repeats may take the same ones. */
bool text_has(const char *text, const char *regex);
/* The first group of each match. */
const char *const *place_captures(Place place, const char *text, const char *regex);

static inline bool place_says(Place place, const char *name, const char *regex)
{
    return text_has(place_text(place, name), regex);
}

/* Whether one of the files has a match. */
bool place_any_says(Place place, const char *const *names, const char *regex);
/* The same, or cannot be read. */
bool place_any_may_say(Place place, const char *const *names, const char *regex);
