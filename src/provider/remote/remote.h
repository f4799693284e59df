/* A provider, made of a driver. */
#pragma once

#include "provider/native/folder.h"
#include "provider/remote/driver.h"
#include "provider/remote/folder.h"

Machine *remote_create(const MachineSpec *spec, const Wait *wait, GError **error);
void remote_kill(Machine *machine);
void remote_destroy(Machine *machine);
bool remote_take_files(Machine *machine, GError **error);
Rest remote_pause(Machine *machine);
bool remote_resume(Machine *machine, const Wait *wait, GError **error);

/* A checkout that one of these has made may serve a native sandbox next. */
#define REMOTE_PROVIDER(called, its_driver)                                                        \
    .name = (called), .driver = &(its_driver), .create = remote_create, .kill = remote_kill,       \
    .destroy = remote_destroy, .copy_files = folder_copy_saved, .take_layer = folder_take_layer,   \
    .adopt_layer = owner_adopt, .take_files = remote_take_files, .pause = remote_pause,            \
    .resume = remote_resume
