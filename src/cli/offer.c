#include "cli/offer.h"

#include <termios.h>

#include "cli/input.h"
#include "cli/terminal.h"

bool offer_environment(const Client *client, const json_t *offer)
{
    print_line(stdout, BOLD,
               "Paddock can prove the agent's work, in a clean sandbox, with these commands:");
    print_text(stdout, field(offer, "description"));
    char key = input_read_key("Approve them for this project? [y/N] ");
    bool approves = key == 'y' || key == 'Y';
    puts(approves ? "yes" : "no");
    g_autoptr(json_t) params =
        json_pack("{ss ss}", "workspace", field(offer, "workspace_id"), "id", field(offer, "id"));
    g_autoptr(GError) error = NULL;
    if (approves)
        json_decref(client_call(client, "environment.approve", params, NULL, &error));
    if (error)
        print_line(stdout, YELLOW, "It was not approved: %s.", error->message);
    return key != CINTR;
}
