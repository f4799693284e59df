/* Which server a client calls, if any, and with what token. */
#pragma once

#include "base/error.h"

#define URL_VARIABLE "PADDOCK_URL"
#define LOGIN_TOKEN_VARIABLE "PADDOCK_TOKEN"
/* As the value of URL_VARIABLE: this machine's engine, whatever is stored. */
#define NO_SERVER "local"

typedef struct {
    char *url; /* As login_parse() gives it. NULL for no server. */
    char *token;
    bool is_own; /* A link gave the token, so nothing else uses it. */
} Login;

void login_clear(Login *login);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Login, login_clear)

/* A server's address in its one spelling. With `ret_code` it may be a sign-in link too. */
char *login_parse(const char *text, char **ret_code, GError **error);
bool login_check_token(const char *token, GError **error);

/* By the variables, and else by what is stored. A stored token goes only to its own server. */
bool login_find(const char *state_folder, Login *ret, GError **error);
/* The same, with `url` and `token` in place of their variables unless they are NULL. */
bool login_choose(const char *state_folder, const char *url, const char *token, Login *ret,
                  GError **error);

/* What is stored alone. */
bool login_load(const char *state_folder, Login *ret, GError **error);
bool login_store(const char *state_folder, const Login *login, GError **error);
bool login_forget(const char *state_folder, GError **error);
