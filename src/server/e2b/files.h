/* envd's /files. Content passes through a piece at a time, in both directions. */
#pragma once

#include "server/e2b/inquiry.h"

Answerer files_download;

Taker files_take_upload;
Answerer files_end_upload;
