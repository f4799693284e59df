/* What the engine must know of a remote machine in order to plan a sandbox in it. */
#pragma once

#include "wire/frame.h"

/* Answers a PORTER_SURVEY on stdout. */
bool survey_answer(const Frame *request);
