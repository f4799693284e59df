/* Serves GUEST_WATCH, until the engine closes its stream or the folder is gone. */
#pragma once

#include "wire/archive.h"

bool watch_serve(Archive *archive, const char *path, Reader *rest);
