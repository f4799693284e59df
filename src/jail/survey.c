#include "jail/survey.h"

#include <fnmatch.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "wire/scope.h"
#include "wire/station_protocol.h"

/* If that cannot be told, it may have. */
static bool has_network(void)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return true;
    bool found = false;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next)
        found |= (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    freeifaddrs(all);
    return found;
}

/* glob(3) would need shared libraries, for the sake of a tilde. `rest` begins with a slash. */
static void put_matches(Buffer *out, const char *path, const char *rest)
{
    if (!*rest) {
        char target[PATH_MAX] = "";
        put_string(out, path);
        put_string(out, readlink(path, target, sizeof target - 1) > 0 ? target : "");
        return;
    }
    const char *end = strchrnul(rest + 1, '/');
    auto_free char *pattern = must(strndup(rest + 1, (size_t)(end - rest - 1)));
    auto_closedir DIR *folder = opendir(*path ? path : "/");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char longer[PATH_MAX];
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0 &&
            snprintf(longer, sizeof longer, "%s/%s", path, entry->d_name) < PATH_MAX)
            put_matches(out, longer, end);
    }
}

bool survey_answer(const Frame *request)
{
    auto_frame Frame answer = {.type = PORTER_SURVEY};
    put_u32(&answer.payload, GUEST_PROTOCOL);
    put_u32(&answer.payload, geteuid());
    put_u32(&answer.payload, getegid());
    put_u32(&answer.payload, has_network());
    put_strings(&answer.payload, (const char *const *)environ);
    Reader in = reader_of(&request->payload);
    for (const char *pattern; take_string(&in, &pattern);)
        put_matches(&answer.payload, "", pattern);
    return frame_send(STDOUT_FILENO, &answer, &wait_forever);
}
