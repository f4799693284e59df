/* Decides which changed paths may reach a draft. It does no I/O. */
#pragma once

#include "base/json.h"
#include "repo/trees.h"
#include "sandbox/snapshot.h"

/* More than this many left-out items are counted rather than named. */
#define LEFT_OUT_NAMED_MAX 100

typedef struct {
    Snapshot *present;
    Listing *tracked;              /* In the draft or the base, among the paths in question. */
    GHashTable *submodule_folders; /* The folders above submodules. */
    /* What is not disposable whatever its name: files that are committed or were kept before, and
     * the folders of the committed ones. The base will not do, since it has the user's caches. */
    GHashTable *wanted;
    GHashTable *ignored;  /* Files, and folders with their slash. NULL until known. */
    GHashTable *named;    /* What a person asked for by name. May be NULL. */
    GHashTable *foreign;  /* What was mounted or included. May be NULL. */
    GHashTable *left_out; /* Item to reason. */
} Sieve;

/* The disposable folders, without their slash, that any of `paths` lies in. */
GHashTable *sieve_disposable_folders(GHashTable *paths);

/* Takes out of `paths` what must stay out of the draft, and notes it. */
void sieve_apply(Sieve *sieve, GHashTable *paths);

/* Adds {left_out: [{path, reason}], left_out_count} to `report`. */
void sieve_report(const Sieve *sieve, json_t *report);
