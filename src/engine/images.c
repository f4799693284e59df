#include "engine/images.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/files.h"
#include "base/ids.h"
#include "base/string_sets.h"
#include "engine/reserved.h"
#include "store/audit.h"
#include "store/images.h"
#include "store/workspaces.h"
#include "wire/scope.h"
#include "wire/tree.h"

#define NAME_LENGTH_MAX 128
#define NAMES_SHOWN 8

static json_t *find(Engine *engine, const char *team_id, const char *name, const char *id,
                    GError **error)
{
    g_autoptr(json_t) images = store_images(engine->store, team_id, error);
    for (size_t i = 0; i < json_array_size(images); i++)
        if (json_has_string(json_array_get(images, i), name ? "name" : "image_id",
                            name ? name : id))
            return json_incref(json_array_get(images, i));
    if (images)
        fail(error, ERROR_NOT_FOUND, "there is no image called \"%s\". %s", name ? name : id,
             g_strcmp0(name, STANDARD_IMAGE) ? "`paddock image ls` lists them"
                                             : "`paddock image build` makes it");
    return NULL;
}

static bool is_lent(const Caller *caller, const char *name)
{
    return g_strcmp0(name, STANDARD_IMAGE) == 0 || g_strcmp0(name, caller->settings->image) == 0;
}

static bool is_operators(const json_t *row)
{
    return row && !json_get_flag(json_object_get(row, "description"), IMAGE_BY_TEAM);
}

static json_t *find_named(Engine *engine, const Caller *caller, const char *name, GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_t *own = find(engine, caller->team_id, name, NULL, &cause);
    g_autoptr(json_t) lent = !own && is_lent(caller, name)
                                 ? find(engine, engine->local_team_id, name, NULL, NULL)
                                 : NULL;
    if (!own && !is_operators(lent))
        fail_with(error, &cause);
    return is_operators(lent) ? g_steal_pointer(&lent) : own;
}

const char *image_usual_name(Engine *engine, const Caller *caller)
{
    g_autoptr(json_t) standard =
        caller->role == ROLE_OPERATOR ? NULL : find_named(engine, caller, STANDARD_IMAGE, NULL);
    return standard ? STANDARD_IMAGE : caller->settings->image;
}

/* The operator's team has other owners, whose image must not come to stand for the operator's. */
static bool check_may_change(Engine *engine, const Caller *caller, const char *name, GError **error)
{
    g_autoptr(json_t) row = find(engine, caller->team_id, name, NULL, NULL);
    return !g_str_equal(caller->team_id, engine->local_team_id) ||
           (!is_lent(caller, name) && !is_operators(row)) ||
           reserved_check(caller, "make or remove an image of that name", error);
}

static int lock_folder(const Engine *engine, const char *id, int how)
{
    g_autofree char *folder = g_build_filename(engine->images, id, NULL);
    auto_close int fd = folder_open(folder, NULL);
    return fd >= 0 && flock(fd, how | LOCK_NB) == 0 ? steal_fd(&fd) : -1;
}

static Image *open_row(const Engine *engine, const json_t *row, GError **error)
{
    g_autoptr(Image) image = g_new(Image, 1);
    const char *id = json_get_string(row, "image_id");
    *image =
        (Image){g_strdup(id), g_build_filename(engine->images, id, IMAGE_ROOT, NULL),
                json_incref(json_object_get(row, "description")), lock_folder(engine, id, LOCK_SH)};
    if (image->in_use >= 0)
        return g_steal_pointer(&image);
    fail(error, ERROR_NOT_FOUND, "the image's files are gone from the state folder");
    return NULL;
}

Image *image_open(Engine *engine, const char *id, GError **error)
{
    g_autoptr(json_t) row = find(engine, NULL, NULL, id, error);
    return row ? open_row(engine, row, error) : NULL;
}

Image *image_open_named(Engine *engine, const Caller *caller, const char *name, GError **error)
{
    g_autoptr(json_t) row = find_named(engine, caller, name, error);
    return row ? open_row(engine, row, error) : NULL;
}

void image_free(Image *image)
{
    if (!image)
        return;
    g_free(image->id);
    g_free(image->root);
    json_decref(image->description);
    close_fd(&image->in_use);
    g_free(image);
}

bool image_check_name(Engine *engine, const Caller *caller, const char *name, GError **error)
{
    if (!check_may_change(engine, caller, name, error))
        return false;
    if (g_str_equal(name, HOST_IMAGE))
        return fail(error, ERROR_INVALID,
                    "\"" HOST_IMAGE "\" stands for this machine's own tools. Choose another name");
    return (g_ascii_isalnum(*name) && strlen(name) <= NAME_LENGTH_MAX &&
            !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-:/")]) ||
           fail(error, ERROR_INVALID,
                "\"%s\" cannot be an image's name. Use up to %d letters, digits and . _ - : /, "
                "beginning with a letter or a digit",
                name, NAME_LENGTH_MAX);
}

json_t *image_mirrors(const json_t *description)
{
    json_t *all = json_array();
    for (const char *const *preset = STRV("apt", "npm", "yarn"); *preset; preset++)
        json_array_extend(all, json_object_get(json_object_get(description, "mirrors"), *preset));
    return all;
}

static json_t *summarize(const json_t *row)
{
    json_t *summary = json_deep_copy(row);
    json_object_set(summary, "size", json_object_get(json_object_get(row, "description"), "size"));
    json_object_set_new(summary, "mirrors", image_mirrors(json_object_get(row, "description")));
    json_object_del(summary, "description");
    return summary;
}

typedef struct {
    json_int_t size;
    bool has_opened_folder;
} Finishing;

/* A builder passes over modes. Whoever copies or uses its work is the owner, and no more. */
static VisitResult visit_to_finish(void *data, const TreeNode *node)
{
    Finishing *finishing = data;
    mode_t mode = node->status.st_mode, needed = S_ISDIR(mode) ? 0700 : S_ISREG(mode) ? 0600 : 0;
    if ((mode & needed) != needed &&
        fchmodat(node->parent, node->name, (mode & 07777) | needed, AT_SYMLINK_NOFOLLOW) == 0)
        finishing->has_opened_folder |= node->error != 0;
    if (S_ISREG(mode))
        finishing->size += node->status.st_size / (json_int_t)MAX(node->status.st_nlink, 1);
    return VISIT_CONTINUE;
}

static void record(Engine *engine, const Caller *caller, const char *action, const char *name,
                   const char *id)
{
    audit_add(engine->store, caller->team_id, caller->person_id, action,
              json_pack("{ss ss}", "image", name, "image_id", id));
}

json_t *image_publish(Engine *engine, const Caller *caller, const char *name, const char *folder,
                      json_t *description, GError **error)
{
    Finishing finishing = {.has_opened_folder = true};
    while (finishing.has_opened_folder) {
        finishing = (Finishing){0};
        tree_walk(AT_FDCWD, folder, NULL, visit_to_finish, &finishing);
    }
    json_object_set_new(description, "size", json_integer(finishing.size));
    json_object_set_new(description, IMAGE_BY_TEAM, json_boolean(caller->role != ROLE_OPERATOR));

    g_autofree char *id = id_new();
    g_autofree char *place = g_build_filename(engine->images, id, NULL);
    bool is_there = folder_make(engine->images, error) &&
                    (rename(folder, place) == 0 || fail_errno(error, "cannot create %s", place));
    if (!is_there || !folder_seal(place, true, error) ||
        !store_add_image(engine->store, id, caller->team_id, name, description, error)) {
        folder_remove(place, NULL);
        return NULL;
    }
    record(engine, caller, "image.made", name, id);
    images_sweep(engine);
    g_autoptr(json_t) row = find(engine, caller->team_id, NULL, id, error);
    return row ? summarize(row) : NULL;
}

static void list_lent(Engine *engine, const Caller *caller, const char *name, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_has_string(json_array_get(list, i), "name", name))
            return;
    g_autoptr(json_t) row = find_named(engine, caller, name, NULL);
    g_autoptr(GPtrArray) rows = row ? store_workspaces(engine->store, caller->team_id, NULL) : NULL;
    if (!rows)
        return;
    json_t *users = json_array();
    for (guint i = 0; i < rows->len; i++) {
        const WorkspaceRow *workspace = rows->pdata[i];
        if (json_has_string(row, "image_id", workspace->image_id))
            json_array_append_new(users, json_string(workspace->name));
    }
    json_object_set_new(row, "workspaces", users);
    json_array_append_new(list, summarize(row));
}

json_t *images_list(Engine *engine, const Caller *caller, GError **error)
{
    g_autoptr(json_t) rows = store_images(engine->store, caller->team_id, error);
    json_t *list = rows ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append_new(list, summarize(json_array_get(rows, i)));
    for (const char *const *name = STRV(STANDARD_IMAGE, caller->settings->image); list && *name;
         name++)
        list_lent(engine, caller, *name, list);
    return list;
}

/* The store refuses, too, while a workspace has it. */
static bool discard(Engine *engine, const char *id, GError **error)
{
    g_autoptr(Scratch) trash = NULL;
    g_autofree char *folder = g_build_filename(engine->images, id, NULL);
    auto_close int lock = lock_folder(engine, id, LOCK_EX);
    if (lock < 0 && errno == EWOULDBLOCK)
        return fail(error, ERROR_CONFLICT,
                    "a command is running in that image. Try again when it has ended");
    if (!store_remove_image(engine->store, id, error))
        return false;
    scratch_take(&trash, engine->scratch, folder);
    return true;
}

bool image_remove(Engine *engine, const Caller *caller, const char *name, GError **error)
{
    g_autoptr(json_t) own = check_may_change(engine, caller, name, error)
                                ? find(engine, caller->team_id, name, NULL, error)
                                : NULL;
    const char *id = json_get_string(own, "image_id");
    /* With every team's workspaces. Only the operator can remove one that others use. */
    g_autoptr(json_t) row = own ? find(engine, NULL, NULL, id, error) : NULL;
    const json_t *users = json_object_get(row, "workspaces");
    if (!json_array_size(users)) {
        bool is_gone = row && discard(engine, id, error);
        if (is_gone)
            record(engine, caller, "image.removed", name, id);
        return is_gone;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(users); i++)
        g_ptr_array_add(names, (void *)json_string_value(json_array_get(users, i)));
    g_autofree char *list = string_list_summary(names, NAMES_SHOWN);
    return fail(error, ERROR_CONFLICT, "%s is in use by %s. Remove those workspaces first", name,
                list);
}

void images_sweep(Engine *engine)
{
    g_autoptr(json_t) rows = store_images(engine->store, NULL, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!json_get_string(row, "name") && !json_array_size(json_object_get(row, "workspaces")))
            discard(engine, json_get_string(row, "image_id"), NULL);
    }
}
