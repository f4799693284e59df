#include "base/boot.h"

#include <glib.h>

#include "base/threads.h"

const char *boot_id(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char *id;
    LOCKED(&lock);
    if (!id && g_file_get_contents(BOOT_ID_FILE, &id, NULL, NULL))
        g_strchomp(id);
    return id;
}
