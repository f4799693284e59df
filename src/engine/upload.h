/* Workspaces from a folder on another machine. Its objects come first, into a project that belongs
 * to that person and that folder. The call that makes the workspace then names them, in its
 * parameter "upload", so nothing is held in between.
 *
 * The folder's path is only a name here. It is in the row's `upload`, and never in its `folder`. */
#pragma once

#include "engine/origin.h"
#include "repo/courier.h"

/* Stored with the choices: the tree that holds what was included. */
#define CHOICE_INCLUDED "included"

/* Takes what the command line sends on a stream. `for_sync` is a workspace's id, or NULL. Returns
 * {left_out, received_bytes}. */
json_t *upload_receive(Engine *engine, const Caller *caller, const char *folder, const char *format,
                       const char *for_sync, GError **error);

/* Takes [{path, data_b64, executable}] instead, and returns the parameter. */
json_t *upload_files(Engine *engine, const Caller *caller, const char *folder, const json_t *files,
                     GError **error);

/* Gives a saved project the files that the parameter names, and keeps them until upload_release().
 */
bool upload_save(Engine *engine, const Caller *caller, const json_t *upload, json_t *saved,
                 GError **error);
void upload_release(Engine *engine, const json_t *saved);

/* Checks the parameter, and gives the origin its project. The capture has no folder and no pack. */
Capture *upload_claim(Origin *origin, const Caller *caller, const OriginOptions *options,
                      json_t *choices, GError **error);

/* The commit that was uploaded for this sync of the workspace. */
char *upload_take_tip(const Repo *repo, const Caller *caller, const WorkspaceRow *row,
                      GError **error);

/* The id of the caller's only workspace from that folder. */
char *upload_find_workspace(Engine *engine, const Caller *caller, const char *folder,
                            GError **error);

/* The caller's project for that folder. */
Repo *upload_open_project(Engine *engine, const Caller *caller, const char *folder,
                          const char *format, char **ret_id, GError **error);
