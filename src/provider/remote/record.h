/* What the engine knows of a remote machine. It is on disk before the machine is asked for, and
 * until that is surely gone, so no crash can leave a machine that nobody knows of. */
#pragma once

#include "base/json.h"

/* Among the facts: a request to make it may still be under way; the guest may change it. */
#define FACT_UNCERTAIN "uncertain"
#define FACT_DISPOSABLE "disposable"

typedef struct {
    char *name;         /* "paddock-" and 20 hexadecimal digits, which every provider takes. */
    char *folder;       /* Its own on this host, and private. A driver may keep files there. */
    char *first_folder; /* It differs once the state folder has been moved or copied. */
    char *provider, *place, *identity;
    char *secret; /* The station's. */
    char *id;     /* The provider's name for the machine, or NULL while that is not known. */
    /* An object, for the driver's notes. Only launch() and resume() may change it. */
    json_t *facts;
    char *image;
    bool is_lasting;
    /* How its first sandbox was built, or NULL. The files are where that put them. */
    char *isolation;
} Record;

/* Only in memory, until it is saved. `parent` holds all records. */
Record *record_new(const char *parent, const char *provider, const char *place);
/* ERROR_NOT_FOUND if it was never written, or is a copy of one that another state folder still has.
 */
Record *record_load(const char *parent, const char *name, GError **error);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

/* Both sync it. */
bool record_save(const Record *record, GError **error);
bool record_set_id(Record *record, const char *id, GError **error);
void record_delete(const Record *record);
