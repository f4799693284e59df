/* How the engine asks `paddock-guest jail` for a native sandbox. The socket that carries this
 * becomes the guest's link afterwards. */
#pragma once

#include "wire/guest_protocol.h"

typedef enum {
    /* u32 uid and u32 gid on the host, u32 JailFlags, u64 size of /dev/shm, the files by which to
     * join cgroups, the files' folder, the lower layer or "", one below that or "", the image or
     * "", where the project goes, and then mount steps to the end of the payload. */
    JAIL_BUILD = GUEST_MESSAGES,
    JAIL_PREPARED, /* The files' folder is ready. The engine makes it while the kernel makes
                      namespaces. */
    JAIL_STARTED,  /* u32 pid of the sandbox's init, which is the engine's child. */
    JAIL_FAILED,   /* u32 JailStage, u32 errno, what was being done. */
    JAIL_MESSAGES,
} JailMessage;

typedef enum {
    JAIL_NESTING = 1 << 0,        /* User namespaces may be made inside. */
    JAIL_BUILDER = 1 << 1,        /* uid 0 inside, for installing packages. */
    JAIL_IMAGE_IN_PLACE = 1 << 2, /* Writes go to the image itself, and not to a layer on it. */
    JAIL_NO_DIVERSION = 1 << 3,   /* As though the kernel had no nftables. */
    JAIL_NO_SET_ID = 1 << 4,      /* No file may be given a set-id bit. */
    JAIL_CUT_OFF = 1 << 5,        /* In place: every interface but loopback is taken down. */
} JailFlags;

/* A step is a u32 kind, a source and an absolute target. Steps come parents first. */
typedef enum {
    MOUNT_BIND,          /* The host's `source`, read-only. */
    MOUNT_BIND_OPTIONAL, /* The same, unless it cannot be opened. */
    MOUNT_LINK,          /* A symbolic link to `source`. */
    MOUNT_TEXT,          /* A file that holds `source`. */
    MOUNT_HIDE,          /* Covers the target folder, if there is one, with an empty one. */
    MOUNT_EMPTY,         /* The same, whether there is one or not. */
    MOUNT_COVER,         /* What an earlier step put at `source` inside, read-only. */
    MOUNT_SHARE,         /* A person's --mount, which may lie in the sandbox's own folders. */
    MOUNT_SHARE_WRITABLE,
    MOUNT_BIND_WRITABLE, /* A folder of the sandbox's own. */
    MOUNT_TEXT_FIRST,    /* In place: `source` goes before what the file holds. */
    MOUNT_ALIAS,         /* The sandbox's own folder `source`, once more. */
    MOUNT_KINDS,
} MountKind;

typedef enum {
    STAGE_NAMESPACES,
    STAGE_IDS,
    STAGE_MOUNTS,
    STAGE_OVERLAY,
    STAGE_PROC,
    STAGE_CONFINE,
    STAGE_CGROUPS,
    STAGE_NETWORK,
    STAGE_SHARES,
    STAGE_COUNT,
} JailStage;

/* Inside the files' folder. JAIL_FILES and every lower layer hold the three LAYER_ folders. */
#define JAIL_FILES "files"
#define JAIL_OVERLAY_WORK "work"
#define JAIL_ROOT "root" /* What differs from the image. */
#define JAIL_ROOT_WORK "root-work"
#define JAIL_TMP "tmp"
#define LAYER_PROJECT "workspace"
#define LAYER_HOME "home"
#define LAYER_VAR_TMP "tmp"
