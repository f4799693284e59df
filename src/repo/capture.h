/* From the user's folder to a pack. With apply.h, the only code that touches that folder. It needs
 * no store, and changes nothing there. */
#pragma once

#include "base/json.h"
#include "repo/worktree.h"

/* A larger untracked file is left out, here and when work is kept. */
#define FILE_SIZE_MAX ((guint64)256 << 20)
#define UNTRACKED_FILES_MAX 500000

typedef struct {
    const char *folder;
    const char *base;   /* A revision to take as it is, without uncommitted work. May be NULL. */
    const char *branch; /* To work on, from its tip if the checkout has it. May be NULL. */
    const char *const *variables;
    const char *state; /* Left out, should it lie in the project. */
    const char *scratch;
    const Wait *wait;
    bool needs_no_pack; /* The objects are taken from the worktree instead. */
} CaptureRequest;

typedef struct {
    char *root;      /* The top of the checkout, or the folder itself if git does not track it. */
    char *subfolder; /* Where in it the request was made: "" or a relative path. */
    char *format;
    char *head, *branch; /* Either may be NULL. */
    char *base_branch; /* The short name of the branch that was, or stood for, the base. Or NULL. */
    bool continues;    /* `head` is the tip of the branch that was asked for. */
    bool names_more;   /* It may have submodules or files in LFS. */
    char *tree;        /* What the folder holds. */
    char *pack;        /* What `tree` has and `head` has not. NULL if that is nothing. */
    char *excludes;    /* The user's ignore rules from outside the tree. */
    json_t *left_out;  /* [{path, reason}] */
    Worktree *worktree;
} Capture;

Capture *capture_folder(const CaptureRequest *request, GError **error);
/* What its `root` would be. */
char *capture_find_root(const CaptureRequest *request, GError **error);
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)
