/* An environment: how a project is set up and checked. It is a JSON object, which
 * docs/environments.md describes. Nothing in this folder does I/O, and all that it is given is
 * untrusted.
 *
 *   id         a SHA-256 in hex, of all below but `source` and `reasons`. This is what is approved.
 *   folder     where its commands start, from the top of the project; "" for the top
 *   setup      commands, each for `sh -ec`
 *   inputs     patterns, as policy/names.h has them, for the only files that the setup sees.
 *              With none, it sees the whole tree
 *   checks     commands; at least one
 *   timeout    in seconds, for each check; null for the settings'
 *   hosts      as `--allow` takes them, in their normal form
 *   variables  NAME=VALUE
 *   services   each {name, command, ready}
 *   source     "file", "detected", "agent", "person" or "caller"
 *   reasons    {COMMAND: why it is proposed} */
#pragma once

#include "base/json.h"

/* Of each list, and of each text in bytes. */
#define ENVIRONMENT_ITEMS_MAX 100
#define ENVIRONMENT_TEXT_MAX 4096

/* Checks `given`, in which any member but `checks` may be missing or null, and returns it whole and
 * in its normal form. Every mistake is ERROR_INVALID. */
json_t *environment_new(const json_t *given, const char *source, GError **error);

/* Whether the setup sees the file at that path from the top of the project. */
bool environment_takes_input(const json_t *environment, const char *path);

/* For people and for agents, in lines that each end: every member that is set, with the reasons.
 * Nothing is cut, and no text in it can pass for another line. Free with g_free(). */
char *environment_describe(const json_t *environment);
