/* What a guest says to the engine, read through a real Sandbox. Where a parser makes several
 * requests, a line "--" in the input ends the answer to each. */
#pragma once

#include "fuzz.h"

/* In frames. */
void try_unasked(Reader input);
void try_process(Reader input);
void try_numbers(Reader input);

/* In archives. */
void try_descriptions(Reader input);
void try_listing(Reader input);
void try_verdicts(Reader input);
void try_fetch(Reader input);
void try_save(Reader input);
