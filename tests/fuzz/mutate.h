/* Jansson is not instrumented, so libFuzzer cannot learn from it how to write JSON. These changes
 * keep a text's lines whole and its JSON valid, and so reach the code behind the parsing. */
#pragma once

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

/* Moves, repeats or removes a line, or changes one value in it. */
GString *mutate_lines(Reader text, GRand *dice);
