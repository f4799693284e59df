#include "engine/agents.h"
