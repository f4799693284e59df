/* Ports inside the sandbox whose connections go to the engine. */
#pragma once

#include "wire/link.h"

bool ports_listen(Loop *loop, Link *link, const Frame *request);
