/* Scripts on another machine, by the user's own ssh. */
#pragma once

#include "provider/remote/driver.h"

typedef struct {
    char *program;
    char *config; /* For -F, or NULL. */
    char **environment;
} SshClient;

SshClient *ssh_client_new(const ProviderAccess *access, GError **error);
void ssh_client_free(SshClient *client);

typedef struct {
    const SshClient *client;
    const char *host;
    const char *const *options; /* Each is for -o. May be NULL. */
    const char *folder;         /* Where the paths in those start from, or NULL. */
    bool uses_sudo;
    /* What to do about a key that the host shows, one that it refuses, and its silence. */
    struct {
        const char *unknown_key, *changed_key, *refused_key, *no_answer;
    } cures;
} SshLogin;

/* Returns once `/bin/sh -c script` has started, with all that the login printed before it read
 * away. ERROR_FORBIDDEN is about a key, and ERROR_UNAVAILABLE about the connection. */
Duct *ssh_run(const SshLogin *login, const char *script, const Wait *wait, GError **error);

/* Runs it to its end, and returns the lines that it printed. Its status must be 0. */
char **ssh_ask(const SshLogin *login, const char *script, const Wait *wait, GError **error);

/* A line that means `/bin/sh -c script` in the shells of Bourne's family, in csh and in fish. */
char *ssh_command(const char *script, bool uses_sudo);
