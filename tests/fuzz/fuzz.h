/* A target is a family of parsers that libFuzzer works on together. An input is the name of one of
 * them on a line, and then the bytes that it is given. A broken invariant aborts. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/string_sets.h"
#include "wire/bytes.h"
#include "wire/io.h"
#include "wire/scope.h"

typedef struct {
    const char *name;
    void (*try)(Reader input);
    bool has_json; /* Each line may end in an object, which mutate.c then changes as one. */
} Parser;

#define PARSERS_MAX 12

typedef struct {
    const char *name;
    size_t size_max; /* Of the inputs that libFuzzer makes. */
    /* Patterns below src/. Coverage is told of these files, and their strings are the dictionary.
     */
    const char *sources;
    Parser parsers[PARSERS_MAX + 1];
} Target;

/* To a NULL. */
extern const Target *const targets[];

void fuzz_prepare(void);
/* Takes the first line off `input`. NULL if that names none. */
const Parser *target_choose(const Target *target, Reader *input);
/* Also fails if a descriptor is left open. */
void parser_try(const Parser *parser, Reader input);

/* The rest is for the parsers' own functions. */

static inline Reader reader_of_text(const GString *text)
{
    return (Reader){(const uint8_t *)text->str, text->len};
}

/* The rest of `input`, to its first NUL. */
char *text_of(Reader input);
/* Takes all up to `end`, and that byte too. */
Reader take_until(Reader *input, char end);
char *take_line(Reader *input);

/* for (g_auto(Pieces) pieces = {input}; pieces_next(&pieces);). Each piece is an allocation of its
 * own size, so that ASan sees a read beyond it. */
typedef struct {
    Reader rest;
    guint32 dice; /* 0 for one piece. */
    char *bytes;
    size_t size;
} Pieces;

bool pieces_next(Pieces *pieces);
void pieces_clear(Pieces *pieces);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pieces, pieces_clear)

static inline Reader reader_of_piece(const Pieces *pieces)
{
    return (Reader){(const uint8_t *)pieces->bytes, pieces->size};
}

/* Reads the pieces, and appends all that came of them to `outcome`. */
typedef void Digestion(Pieces *pieces, const void *variant, GString *outcome);

/* The outcome, which must be the same for the whole input and for small pieces of it. */
GString *same_however_cut(Digestion *read, Reader input, const void *variant);

/* A socket pair that does not block. `near` is for the parser. */
typedef struct {
    int near, far;
} Pair;

Pair pair_new(void);
/* The peer has said all of `input`, and no more will come. It can still be answered. */
Pair pair_saying(Reader input);
void pair_say(const Pair *pair, const void *bytes, size_t size);
void pair_clear(Pair *pair);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pair, pair_clear)

/* All that can be read without waiting. */
GString *drain(int fd);

#define assert_utf8(text) g_assert_true(g_utf8_validate(text, -1, NULL))
#define matches(regex, text) g_regex_match_simple(regex, text, G_REGEX_RAW, 0)

/* A failure says why, and a success says nothing. Returns `ok`, and clears the error. */
bool explained(bool ok, GError **error);
/* That it is there, and can be written out. */
void assert_sendable(const json_t *value);
/* UTF-8 with no control character but those in `allowed`. */
void assert_printable(const char *text, const char *allowed);
/* Whether `part` is how `whole` begins. */
bool begins(Reader whole, Reader part);
