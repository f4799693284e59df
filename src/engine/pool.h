#pragma once

#include "engine/workspace.h"
