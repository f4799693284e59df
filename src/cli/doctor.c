#include <string.h>

#include "cli/command.h"
#include "cli/terminal.h"
#include "client/call.h"

extern const char data_apparmor[];

static void print_finding(const json_t *check)
{
    Style style = json_has_string(check, "status", "warning") ? YELLOW : RED;
    print_styled(stdout, json_has_string(check, "status", "ok") ? GREEN : style, "%-8s",
                 field(check, "status"));
    print_styled(stdout, BOLD, "%-11s", field(check, "name"));
    print_text(stdout, field(check, "detail"));
    putchar('\n');
}

static int print_profile(const Client *client)
{
    g_autoptr(GString) folder = g_string_new(NULL), profile = g_string_new(data_apparmor);
    for (const char *c = client->programs; *c; c++)
        g_string_append_printf(folder, strchr("\"\\*?[]{}^@", *c) ? "\\%c" : "%c", *c);
    g_string_replace(profile, "@PROGRAMS@", folder->str, 1);
    fputs(profile->str, stdout);
    return EXIT_SUCCESS;
}

static json_t *first_check(const char *name, const GError *cause, const char *detail)
{
    return json_pack("{ss ss so}", "name", name, "status", cause ? "failed" : "ok", "detail",
                     json_text(cause ? cause->message : detail));
}

static json_t *examine_engine(const Client *client)
{
    g_autoptr(GError) cause = NULL;
    json_t *result = client_call(client, "doctor", NULL, NULL, &cause);
    if (!result)
        result = json_pack("{s[]}", "checks");
    json_array_insert_new(json_object_get(result, "checks"), 0,
                          first_check("engine", cause, "Paddock " PADDOCK_VERSION));
    return result;
}

/* Only its operator may try the server's machine. */
static json_t *examine_server(const Client *client, const char *url)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) user = client_call(client, "user.get", NULL, NULL, &cause);
    g_autofree char *detail =
        g_strdup_printf("%s, as %s, with the role %s in the team %s", url ? url : "",
                        field(user, "user"), field(user, "role"), field(user, "team"));
    json_t *result = json_has_string(user, "role", "operator") ? examine_engine(client)
                                                               : json_pack("{s[]}", "checks");
    json_array_insert_new(json_object_get(result, "checks"), 0,
                          first_check("server", cause, detail));
    return result;
}

int run_doctor(Invocation *invocation, GError **error)
{
    if (json_get_flag(invocation->params, "apparmor"))
        return print_profile(invocation->client);
    const Client *client = invocation->client;
    g_auto(Login) login = {0};
    g_autoptr(json_t) result = login_find(client->state_folder, &login, NULL) && !login.url
                                   ? examine_engine(client)
                                   : examine_server(client, login.url);
    json_t *checks = json_object_get(result, "checks");
    bool is_well = true;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        is_well &= !json_has_string(json_array_get(checks, i), "status", "failed");
        if (!invocation->wants_json)
            print_finding(json_array_get(checks, i));
    }
    json_object_set_new(result, "ok", json_boolean(is_well));
    if (invocation->wants_json)
        print_json(result);
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
