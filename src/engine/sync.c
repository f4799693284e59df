#include "engine/sync.h"
