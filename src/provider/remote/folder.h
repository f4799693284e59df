/* A remote sandbox's folder on the host. It names the machine that has the sandbox's files, or has
 * a copy of them, or both. A copy is there only while it is up to date. */
#pragma once

#include "base/error.h"
#include "wire/io.h"

/* A folder of archives, as GUEST_PUT takes them, named as the parts of a layer are. */
#define SAVED_FILES "saved"

/* Its record's name, or NULL. */
char *folder_machine(const char *folder);
bool folder_name_machine(const char *folder, const char *name, GError **error);
void folder_forget_machine(const char *folder);

bool folder_has_copy(const char *folder);
bool folder_drop_copy(const char *folder, GError **error);
/* Whether its machine has files that are nowhere else. */
bool folder_needs_machine(const char *folder);

/* For Provider.copy_files and Provider.take_layer. Each goes by the copy. */
bool folder_copy_saved(const char *from, const char *to, const Wait *wait, GError **error);
bool folder_take_layer(const char *folder, const char *layer, GError **error);
