#include "engine/pool.h"
