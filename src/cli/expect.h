/* What may come next on a command line, going by the table of commands. */
#pragma once

#include "cli/command.h"

typedef struct {
    const Option *option; /* If set, it is this option's value that is being typed. */
    const char *typed;    /* Of the last word, what a candidate must begin with. Borrowed. */
    /* Words of the usage: literal ones such as "ls", and placeholders such as "WS". */
    GPtrArray *terms;
    GPtrArray *options;  /* Borrowed from the table. */
    guint program_index; /* Unless it is 0, the word at which another program's command begins. */
} Expectation;

void expectation_clear(Expectation *expectation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Expectation, expectation_clear)

/* words[0] is the command's name. At least one follows, and the last is being typed. */
Expectation expect_next(const Command *command, const char *const *words);
