/* How the engine asks `paddock-guest jail` for a native sandbox. The socket that carries this
 * becomes the guest's link afterwards. */
#pragma once

#include "wire/guest_protocol.h"

typedef enum {
    /* u32 uid and u32 gid on the host, the files' folder, the lower layer or "", and then mount
     * steps to the end of the payload. */
    JAIL_BUILD = GUEST_MESSAGES,
    JAIL_STARTED, /* u32 pid of the sandbox's init, which is the engine's child. */
    JAIL_FAILED,  /* u32 JailStage, u32 errno, what was being done. */
} JailMessage;

/* A step is a u32 kind, a source and an absolute target. Steps come parents first. */
typedef enum {
    MOUNT_BIND,          /* The host's `source`, read-only. */
    MOUNT_BIND_OPTIONAL, /* The same, unless it cannot be opened. */
    MOUNT_LINK,          /* A symbolic link to `source`. */
    MOUNT_TEXT,          /* A file that holds `source`. */
    MOUNT_HIDE,          /* Covers the target folder with an empty one. */
    MOUNT_KINDS,
} MountKind;

typedef enum {
    STAGE_NAMESPACES,
    STAGE_IDS,
    STAGE_MOUNTS,
    STAGE_OVERLAY,
    STAGE_PROC,
    STAGE_CONFINE,
    STAGE_COUNT,
} JailStage;

/* Inside the files' folder. JAIL_FILES and every lower layer hold the three folders below. */
#define JAIL_FILES "files"
#define JAIL_OVERLAY_WORK "work"

#define LAYER_PROJECT "workspace"
#define LAYER_HOME "home"
#define LAYER_VAR_TMP "tmp"
