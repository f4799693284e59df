/* Events as a person reads them: text as it arrives, and a line for each tool call. */
#pragma once

#include "cli/terminal.h"

typedef struct {
    /* For the whole log, with its messages, commands, states and endings. Otherwise for a turn
     * that the reader has just asked for, and whose ending is summed up for them. */
    bool is_history;
    bool in_line;
    GHashTable *remarks;     /* Those that were printed. */
    bool has_shown_proposal; /* The next one, as an offer. */
} Transcript;

void transcript_print(Transcript *transcript, const json_t *event);
void transcript_finish(Transcript *transcript);
