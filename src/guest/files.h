/* File requests. Each runs in a child, so that a large one delays no other channel. */
#pragma once

#include "wire/frame.h"

/* Fails if the request is malformed or is not about files. */
bool files_serve(const Frame *request);
