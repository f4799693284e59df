#include "cli/command.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "client/call.h"

#define PIPED_MAX 1024

static char *read_token(const char *url)
{
    g_autofree char *prompt = g_strdup_printf("Your token for %s: ", url);
    char *typed = input_read_hidden(prompt);
    if (typed)
        return g_strstrip(typed);
    char piped[PIPED_MAX];
    setvbuf(stdin, NULL, _IONBF, 0); /* The lines after it are for a script's next command. */
    return g_strdup(fgets(piped, sizeof piped, stdin) ? g_strstrip(piped) : "");
}

static bool get_token(const Client *client, Login *login, const char *code, GError **error)
{
    const char *given = g_getenv(LOGIN_TOKEN_VARIABLE);
    login->is_own = code != NULL;
    if (code)
        login->token = client_redeem(client, code, error);
    else
        login->token = given && *given ? g_strstrip(g_strdup(given)) : read_token(login->url);
    return login->token && login_check_token(login->token, error);
}

static int report(const Invocation *invocation, const char *url, json_t *user)
{
    json_object_set_new(user, "url", json_string(url));
    if (invocation->wants_json) {
        print_json(user);
        return EXIT_SUCCESS;
    }
    print_line(stdout, PLAIN, "You are logged in to %s as %s, with the role %s in the team %s.",
               url, field(user, "user"), field(user, "role"), field(user, "team"));
    return EXIT_SUCCESS;
}

static int show(Invocation *invocation, GError **error)
{
    g_auto(Login) login = {0};
    if (!login_find(invocation->client->state_folder, &login, error))
        return EXIT_FAILURE;
    if (!login.url)
        return fail(error, ERROR_NOT_FOUND,
                    "you are not logged in, so commands use this machine. `paddock login URL` "
                    "changes that");
    g_autoptr(json_t) user = client_call(invocation->client, "user.get", NULL, NULL, error);
    return user ? report(invocation, login.url, user) : EXIT_FAILURE;
}

static void warn_of_variable(const char *url)
{
    const char *chosen = g_getenv(URL_VARIABLE);
    g_autofree char *other = chosen && *chosen ? login_parse(chosen, NULL, NULL) : g_strdup(url);
    if (g_strcmp0(other, url) != 0 && g_strcmp0(chosen, url ? NULL : NO_SERVER) != 0)
        fputs("paddock: " URL_VARIABLE " is set, and commands follow that instead.\n", stderr);
}

int run_login(Invocation *invocation, GError **error)
{
    if (!invocation->arguments->len)
        return show(invocation, error);
    g_autofree char *code = NULL;
    g_auto(Login) login = {login_parse(invocation->arguments->pdata[0], &code, error)};
    Client client = *invocation->client;
    client.login = &login;
    /* A link works once, so its token is stored before anything else can fail. */
    if (!login.url || !get_token(&client, &login, code, error) ||
        (code && !login_store(client.state_folder, &login, error)))
        return EXIT_FAILURE;
    g_autoptr(json_t) user = client_call(&client, "user.get", NULL, NULL, error);
    if (!user || (!code && !login_store(client.state_folder, &login, error)))
        return EXIT_FAILURE;
    warn_of_variable(login.url);
    return report(invocation, login.url, user);
}

static bool revoke_own(const Invocation *invocation, const Login *login)
{
    Client client = *invocation->client;
    client.login = login;
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) params = json_pack("{ss}", "token", "current");
    json_decref(client_call(&client, "token.revoke", params, NULL, &error));
    if (!error || error_is(error, ERROR_UNAUTHORIZED))
        return true;
    print_line(stderr, YELLOW, "paddock: the token is forgotten, but was not revoked: %s.",
               error->message);
    return false;
}

int run_logout(Invocation *invocation, GError **error)
{
    g_auto(Login) login = {0};
    bool is_sound = login_load(invocation->client->state_folder, &login, NULL);
    if (!login_forget(invocation->client->state_folder, error))
        return EXIT_FAILURE;
    bool was_revoked = is_sound && login.is_own && revoke_own(invocation, &login);
    g_autoptr(json_t) result = json_pack("{ss? sb}", "url", login.url, "revoked", was_revoked);
    if (invocation->wants_json)
        print_json(result);
    else if (login.url)
        printf("You are logged out of %s.\n", login.url);
    else
        puts("You were not logged in.");
    warn_of_variable(NULL);
    return EXIT_SUCCESS;
}
