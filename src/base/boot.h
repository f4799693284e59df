/* Which start of the machine this is. */
#pragma once

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

/* NULL, with errno, if it cannot be read. Once it has been, this never fails again. */
const char *boot_id(void);
