/* Without privilege, overlayfs cannot rename a folder that a lower layer has a part of. Lifting
 * makes the folder anew, wholly in the top layer. */
#pragma once

#include <stdbool.h>

/* A rename with this as its unused sixth argument is the guest's own, and is not reported. */
#define LIFT_OWN_RENAME 0x70616464U

/* A quick guess, which errs towards yes. */
bool lift_may_be_needed(int parent, const char *name);
/* Every file keeps its content, mode and time. After a failure all is where it was, and EBUSY says
 * that there is a mount in it. */
bool lift_folder(int parent, const char *name);
/* Puts back what a lift that was killed had moved. */
void lift_recover(void);
