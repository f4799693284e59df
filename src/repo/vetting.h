/* Checks on objects that another machine has sent. */
#pragma once

#include "repo/courier.h"
#include "repo/repo.h"

#define VETTED_FILES_MAX 2000000

/* Stores a pack, if git's fsck passes it and all that it names is there. */
bool vetting_index(const Git *git, const char *pack, GError **error);

bool vetting_check_type(const Git *git, const char *id, const char *type, GError **error);

/* A few small trees can name each other a billion times. Fails if checking this tree or commit out,
 * with its submodules and its files in LFS, would write more than `limit` bytes. */
bool vetting_weigh(const Repo *repo, const char *id, guint64 limit, const Wait *wait,
                   GError **error);

/* Receives a file for each line of `oids`. Those that are what their name says go into `store`. */
bool vetting_receive_lfs(Courier *courier, const GString *oids, const char *store, GError **error);
