/* envd's service process.Process. */
#pragma once

#include "server/e2b/inquiry.h"

Answerer processes_start, processes_connect, processes_list, processes_update;
Answerer processes_send_input, processes_close_input, processes_send_signal;

/* StreamInput, whose client sends messages for as long as it likes. */
Taker processes_take_input;
Answerer processes_end_input;
