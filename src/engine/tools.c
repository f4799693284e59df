#include "engine/tools.h"

const Tool workspace_tools[] = {{0}};
