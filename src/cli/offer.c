#include "cli/offer.h"

#include <termios.h>
#include <unistd.h>

#include "cli/terminal.h"

/* Ctrl-C comes as a key too, so nothing can leave the terminal in this mode. */
static char read_key(void)
{
    struct termios usual, keys;
    char key = 0;
    if (tcgetattr(STDIN_FILENO, &usual) < 0)
        return 0;
    keys = usual;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    keys.c_cc[VMIN] = 1;
    /* What was typed before the commands were shown is no approval of them. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys);
    print_styled(stdout, BOLD, "Approve them for this project? [y/N] ");
    fflush(stdout);
    ssize_t got = read(STDIN_FILENO, &key, 1);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    return got == 1 ? key : '\0';
}

bool offer_environment(const Client *client, const json_t *offer)
{
    print_line(stdout, BOLD,
               "Paddock can prove the agent's work, in a clean sandbox, with these commands:");
    print_text(stdout, field(offer, "description"));
    char key = read_key();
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
