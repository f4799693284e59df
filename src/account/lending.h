/* What of the operator's a team may use. */
#pragma once

/* Those of the variables that `paddock serve` was started with which serve everybody. Given
 * its own result, it returns the same. */
char **variables_for_team(const char *const *operators);
