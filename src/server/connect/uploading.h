/* Sending the caller's folder ahead of a call that needs it. */
#pragma once

#include "server/connect/line.h"

/* If the parameters of a new workspace mean a folder, uploads that and has them name the upload. */
bool uploading_replace_origin(const Line *line, json_t *params, GError **error);

/* Before a sync: if the workspace was uploaded, sends its base branch as that is now. */
bool uploading_send_tip(const Line *line, const json_t *params, const char *folder, GError **error);

/* The status of the workspace that the parameters, or else the folder, stand for. */
json_t *uploading_look_up(const Line *line, const json_t *params, const char *folder,
                          GError **error);
