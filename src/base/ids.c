#include "base/ids.h"

#include <glib.h>
#include <sys/random.h>

char *id_new(void)
{
    return g_uuid_string_random();
}

char *secret_new(const char *prefix)
{
    guint8 bytes[24];
    if (getentropy(bytes, sizeof bytes) < 0)
        g_error("the kernel gives no random bytes");
    GString *secret = g_string_new(prefix);
    for (size_t i = 0; i < sizeof bytes; i++)
        g_string_append_printf(secret, "%02x", bytes[i]);
    return g_string_free(secret, FALSE);
}

char *timestamp_now(void)
{
    return timestamp_after(0);
}

char *timestamp_after(long seconds)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) then = g_date_time_add(now, seconds * G_TIME_SPAN_SECOND);
    return g_date_time_format(then, "%Y-%m-%dT%H:%M:%S.%f+00:00");
}
