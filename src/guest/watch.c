#include "guest/watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

#include "guest/entries.h"
#include "wire/guest_protocol.h"
#include "wire/pack.h"
#include "wire/scope.h"

#define FOLDERS_MAX 8192
#define WANTED (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ONLYDIR)

static const struct {
    uint32_t mask;
    WatchedChange change;
} changes[] = {
    {IN_CREATE | IN_MOVED_TO, CHANGE_CREATED},
    {IN_MODIFY, CHANGE_WRITTEN},
    {IN_DELETE, CHANGE_REMOVED},
    {IN_MOVED_FROM, CHANGE_RENAMED},
    {IN_ATTRIB, CHANGE_ATTRIBUTES},
};

typedef struct {
    int number;
    char *path; /* From the top, which is first and has "". */
} Folder;

/* It holds no folder open, since the kernel tells of a removal only once nobody does. */
typedef struct {
    Archive *archive;
    const char *top;
    int inotify;
    uint32_t is_recursive;
    bool tells_of_finds; /* They were made in a new folder before it could be watched. */
    size_t count;
    Folder folders[FOLDERS_MAX];
} Watch;

static bool join(char whole[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(whole, PATH_MAX, "%s%s%s", folder, *folder && *name ? "/" : "", name) <
           PATH_MAX;
}

static Folder *find(Watch *watch, int number)
{
    for (size_t i = 0; i < watch->count; i++)
        if (watch->folders[i].number == number)
            return &watch->folders[i];
    return NULL;
}

static bool add(Watch *watch, const char *path)
{
    char whole[PATH_MAX];
    int number =
        join(whole, watch->top, path)
            ? inotify_add_watch(watch->inotify, whole, WANTED | (*path ? IN_DONT_FOLLOW : 0))
            : -1;
    if (number < 0)
        return errno == ENOSPC ? refuse(EMFILE) : *path != '\0';
    if (find(watch, number))
        return true;
    if (watch->count == FOLDERS_MAX)
        return refuse(EMFILE);
    watch->folders[watch->count++] = (Folder){number, must(strdup(path))};
    return true;
}

static void drop_within(Watch *watch, const char *path)
{
    for (size_t i = watch->count; i-- > 1;) {
        Folder *folder = &watch->folders[i];
        if (!path_is_within(folder->path, path))
            continue;
        inotify_rm_watch(watch->inotify, folder->number);
        free(folder->path);
        *folder = watch->folders[--watch->count];
    }
}

static VisitResult visit_to_add(void *data, const TreeNode *node)
{
    Watch *watch = data;
    bool is_new_folder = node->parent == AT_FDCWD;
    return (node->folder < 0 || add(watch, node->path)) &&
                   (!watch->tells_of_finds || is_new_folder ||
                    entries_put(watch->archive, node, CHANGE_CREATED))
               ? VISIT_CONTINUE
               : VISIT_FAIL;
}

static bool tell(Watch *watch, const struct inotify_event *event, const char *path)
{
    char whole[PATH_MAX];
    TreeNode node = {AT_FDCWD, whole, path};
    if (!join(whole, watch->top, path))
        return true;
    bool is_gone = event->mask & (IN_DELETE | IN_MOVED_FROM);
    if (!is_gone)
        lstat(whole, &node.status);
    for (size_t i = 0; i < COUNT(changes); i++)
        if (event->mask & changes[i].mask && !entries_put(watch->archive, &node, changes[i].change))
            return false;
    if (!watch->is_recursive || !(event->mask & IN_ISDIR) || event->mask & IN_ATTRIB)
        return true;
    if (is_gone)
        drop_within(watch, path);
    watch->tells_of_finds = event->mask & IN_CREATE;
    return is_gone || tree_walk(AT_FDCWD, whole, path, visit_to_add, watch);
}

static bool heed(Watch *watch, const struct inotify_event *event)
{
    char path[PATH_MAX];
    const Folder *folder = find(watch, event->wd);
    if (event->mask & IN_Q_OVERFLOW)
        return refuse(ENOBUFS);
    if (event->mask & IN_IGNORED && folder == watch->folders)
        return refuse(ENOENT);
    return !folder || !event->len || !join(path, folder->path, event->name) ||
           tell(watch, event, path);
}

static bool pass_on_some(Watch *watch)
{
    _Alignas(struct inotify_event) char events[16 << 10];
    ssize_t got = read(watch->inotify, events, sizeof events);
    for (ssize_t at = 0; at < got;) {
        const struct inotify_event *event = (const void *)(events + at);
        if (!heed(watch, event))
            return false;
        at += (ssize_t)(sizeof *event + event->len);
    }
    return got > 0;
}

static bool begin(Watch *watch)
{
    auto_close int top = open(watch->top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return top >= 0 && watch->inotify >= 0 && add(watch, "") &&
           (!watch->is_recursive || tree_walk(top, ".", NULL, visit_to_add, watch)) &&
           entries_put(watch->archive, &(TreeNode){.path = COPY_LABEL}, CHANGE_NONE);
}

bool watch_serve(Archive *archive, const char *path, Reader *rest)
{
    /* This process serves nothing else, and so frees nothing. */
    static Watch watch;
    watch.archive = archive;
    watch.top = path;
    watch.inotify = inotify_init1(IN_CLOEXEC);
    if (!take_u32(rest, &watch.is_recursive) || !begin(&watch))
        return false;
    struct pollfd fds[] = {{archive->fd, POLLIN, 0}, {watch.inotify, POLLIN, 0}};
    while (archive_flush(archive) && io_poll(fds, COUNT(fds), &wait_forever) && !fds[0].revents)
        if (!pass_on_some(&watch))
            return false;
    return true;
}
