#include "base/state.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/settings.h"
#include "wire/call_protocol.h"
#include "wire/scope.h"

static char *chosen_home(void)
{
    const char *home = g_getenv("PADDOCK_HOME");
    return home && *home ? g_canonicalize_filename(home, NULL) : NULL;
}

char *state_default_folder(void)
{
    char *home = chosen_home();
    return home ? home : g_build_filename(g_get_user_state_dir(), "paddock", NULL);
}

char *state_default_settings(void)
{
    g_autofree char *home = chosen_home();
    return home ? g_build_filename(home, SETTINGS_FILE, NULL)
                : g_build_filename(g_get_user_config_dir(), "paddock", SETTINGS_FILE, NULL);
}

/* A folder that serves some other purpose too, such as /tmp, is not ours to lock. */
static bool is_only_for_paddock(const char *path)
{
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
    bool has_others = false;
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (g_str_equal(name, ENGINE_LOG))
            return true;
        has_others |= !g_str_equal(name, SETTINGS_FILE);
    }
    return !has_others;
}

static bool make_private(int fd, const char *path, GError **error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(error, "cannot open %s", path);
    if (status.st_uid != geteuid())
        return fail(error, ERROR_FORBIDDEN,
                    "the state folder %s belongs to another user. Set "
                    "PADDOCK_HOME to a folder of your own",
                    path);
    if (!(status.st_mode & 077))
        return true;
    /* Another client may have made it private, and begun to fill it, since we looked. */
    if ((status.st_mode & S_ISVTX || !is_only_for_paddock(path)) && fstat(fd, &status) == 0 &&
        status.st_mode & 077)
        return fail(error, ERROR_FORBIDDEN,
                    "the state folder %s holds other files and is open to "
                    "other users. Set PADDOCK_HOME to an empty folder",
                    path);
    return fchmod(fd, 0700) == 0 || fail_errno(error, "cannot make %s private", path);
}

int state_open(const char *path, GError **error)
{
    if (g_mkdir_with_parents(path, 0700) < 0) {
        fail_errno(error, "cannot create the state folder %s (PADDOCK_HOME chooses another)", path);
        return -1;
    }
    auto_close int fd = folder_open(path, error);
    return fd >= 0 && make_private(fd, path, error) ? steal_fd(&fd) : -1;
}

struct sockaddr_un state_socket_address(int state)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" ENGINE_SOCKET, state);
    return address;
}

bool state_trusts_peer(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}
