/* What the drivers of hosted sandboxes share: an API that takes a key, and speaks JSON. */
#pragma once

#include "provider/remote/driver.h"

/* What to do about a refusal. A table of these ends with a NULL `advice`. */
typedef struct {
    unsigned status;   /* 0 for any. */
    const char *words; /* A regular expression for its message, in any case. */
    const char *advice;
} Cure;

typedef struct {
    Account account;
    Service *api;
    char *key;
    const Cure *cures;
} Hosted;

/* The last step of opening one, once it has its key. */
void hosted_settle(Hosted *hosted, const ProviderAccess *access, const Cure *cures);
void hosted_clear(Hosted *hosted);

/* Without the space and the quotes that a .env file leaves around it. NULL if nothing is left. */
char *hosted_variable(const ProviderAccess *access, const char *name);
/* Such a variable that is to go into a header. `source` says where people get one. If that is NULL
 * the variable is optional, and `*ret` may be NULL. */
bool hosted_token(const ProviderAccess *access, const char *name, const char *source, char **ret,
                  GError **error);
/* `text` as a Service takes it. `origin` says where it is from. */
char *hosted_url(const char *text, const char *origin, GError **error);
/* Whether a service's name for a machine can be part of a path and of a host's name. */
bool hosted_is_id(const char *id);

/* As Service.explain. */
char *hosted_explain(const char *body);

/* As rest_call(), but its message has the cure, and never the key. */
bool hosted_call(const Hosted *hosted, const Service *service, const RestCall *call,
                 const Wait *wait, RestAnswer *ret, GError **error);
/* A repeatable call to the API. `body` may be NULL. The answer is null if it was not JSON. */
json_t *hosted_ask(const Hosted *hosted, const char *method, const json_t *body, const Wait *wait,
                   GError **error, const char *path_format, ...) G_GNUC_PRINTF(6, 7);

json_t *hosted_labels(const Hosted *hosted, const Record *record);
/* Adds a listed machine to `found`, as Driver.list has them, if its labels say that it is ours. A
 * service's filter is not enough, since what is found may be removed. */
void hosted_note(const Hosted *hosted, json_t *found, const char *id, const json_t *labels);
/* Moves `*cursor` on to `next`, or to NULL after the last page. Fails if the pages go round. */
bool hosted_turn_page(const Hosted *hosted, GHashTable *seen, const char *next, char **cursor,
                      GError **error);

/* Fails with the cause, unless that is only that the machine is gone. */
bool hosted_unless_gone(GError **cause, GError **error);
