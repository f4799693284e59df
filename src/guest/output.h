/* One output of a process, on its way to the engine's stream.
 *
 * The guest stands in between so that the stream can end when the process does. Whatever the
 * process left running may hold the pipe for ever; it can go on writing, to nobody. */
#pragma once

#include "wire/loop.h"

typedef struct Output Output;

/* Takes `stream`, and returns the descriptor for the process to write to. */
Output *output_new(Loop *loop, int stream, int *ret_writer);

/* The process has ended: deliver the rest, and end the stream. Gives up the pointer. */
void output_finish(Output *output);
