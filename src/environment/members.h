/* The members of an environment, each checked and put in its normal form by itself, so that a
 * file's reader can tell which line is wrong. No message repeats a command or a variable's value.
 */
#pragma once

#include "environment/environment.h"

#define TIMEOUT_MAX (24 * 3600)

/* The names of those that are lists of text. */
extern const char *const member_lists[];

/* In each, `given` is NULL or null if the member is missing. */
json_t *member_list(const char *name, const json_t *given, const char *folder, GError **error);
json_t *member_folder(const json_t *given, GError **error);
json_t *member_timeout(const json_t *given, GError **error);
json_t *member_services(const json_t *given, GError **error);

/* It never fails: a reason is made fit to show, and is dropped if it is for no command. */
json_t *member_reasons(const json_t *given, const json_t *environment);

/* Parts of those. `what` is for the message, as in "a check". */
char *member_command(const json_t *given, const char *what, GError **error);
char *member_service_name(const json_t *given, GError **error);

/* Fails if the object has a key that is not among `known`. */
bool members_are_known(const json_t *object, const char *const *known, const char *what,
                       GError **error);

/* Whether a person sees all of the text for what it is, on one line. */
bool text_is_showable(const char *text);
