/* Lists of a team's sandboxes. The older route has only those that run, and no pages. */
#pragma once

#include "server/e2b/inquiry.h"

Answerer listing_answer, listing_answer_older;
