#include "guest/files.h"

#include <fcntl.h>
#include <stdio.h>

#include "guest/entries.h"
#include "guest/watch.h"
#include "wire/guest_protocol.h"
#include "wire/pack.h"
#include "wire/scope.h"
#include "wire/unpack.h"

/* `rest` is the request after its path. */
typedef bool Service(Archive *archive, const char *path, Reader *rest);

static int open_root(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool list(Archive *archive, const char *path, Reader *rest)
{
    auto_close int root = open_root(path);
    return root >= 0 && pack_listing(archive, root, false);
}

static bool list_folder(Archive *archive, const char *path, Reader *rest)
{
    auto_close int root = open_root(path);
    return root >= 0 && pack_children(archive, root);
}

static bool get(Archive *archive, const char *path, Reader *rest)
{
    /* The engine reads nothing until it has sent every name. */
    auto_buffer Buffer names = {0};
    for (Entry entry;;) {
        if (!archive_get(archive, &entry))
            return false;
        if (entry.kind == ENTRY_END)
            break;
        put_string(&names, entry.path);
    }
    auto_close int root = open_root(path);
    Reader in = reader_of(&names);
    for (const char *name; root >= 0 && take_string(&in, &name);)
        if (!pack_path(archive, root, name))
            return false;
    return root >= 0;
}

static bool put(Archive *archive, const char *path, Reader *rest)
{
    auto_close int root = open_root(path);
    return root >= 0 && unpack_all(archive, root);
}

static bool copy_in(Archive *archive, const char *path, Reader *rest)
{
    const char *name;
    return take_string(rest, &name) && unpack_copy(archive, path, name);
}

static bool copy_out(Archive *archive, const char *path, Reader *rest)
{
    return pack_copy(archive, path);
}

static bool pack(Archive *archive, const char *path, Reader *rest)
{
    return pack_own(archive, path);
}

static VisitResult visit_to_measure(void *total, const TreeNode *node)
{
    *(uint64_t *)total += tree_room(&node->status);
    return VISIT_CONTINUE;
}

static bool measure(Archive *archive, const char *path, Reader *rest)
{
    Entry entry = {ENTRY_NAME, .path = "all"};
    static const char *const writable[] = {SANDBOX_PROJECT,      SANDBOX_HOME,
                                           "/var/tmp",           "/tmp",
                                           SANDBOX_HISTORY "/.", SANDBOX_PROGRAMS "/."};
    for (size_t i = 0; i < COUNT(writable); i++)
        tree_walk(AT_FDCWD, writable[i], NULL, visit_to_measure, &entry.size);
    return archive_put(archive, &entry);
}

static Service *const services[GUEST_MESSAGES] = {
    [GUEST_LIST] = list,
    [GUEST_GET] = get,
    [GUEST_PUT] = put,
    [GUEST_COPY_IN] = copy_in,
    [GUEST_COPY_OUT] = copy_out,
    [GUEST_LIST_FOLDER] = list_folder,
    [GUEST_PACK] = pack,
    [GUEST_MEASURE] = measure,
    [GUEST_DESCRIBE] = entries_describe,
    [GUEST_WATCH] = watch_serve,
    [GUEST_WRITE] = entries_write,
    [GUEST_MAKE_FOLDER] = entries_make_folder,
    [GUEST_MOVE] = entries_move,
    [GUEST_REMOVE] = entries_remove,
};

bool files_serve(const Frame *request)
{
    Service *service = request->type < COUNT(services) ? services[request->type] : NULL;
    Reader in = reader_of(&request->payload);
    const char *path;
    if (!service || request->stream_count != 1 || !take_string(&in, &path))
        return false;

    Archive archive = {.fd = request->streams[0].fd, .wait = wait_forever};
    pid_t pid = fork();
    if (pid < 0) {
        archive_finish(&archive, false);
        buffer_clear(&archive.out);
    } else if (pid == 0) {
        /* Another channel's stream would not end while we held a copy of it. */
        archive.fd = dup2(archive.fd, STDIN_FILENO);
        closefrom(STDERR_FILENO + 1);
        _exit(!archive_finish(&archive, service(&archive, path, &in)));
    }
    return true;
}
