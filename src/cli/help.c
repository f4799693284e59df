#include "cli/help.h"

const char help_purpose[] =
    "Paddock runs coding agents and commands in sandboxes that hold none of your keys, and keeps\n"
    "their work as a draft until you apply it.";
const char help_workspace[] = "WS is a workspace's name, its id or the start of its id. Leave it "
                              "out when the current folder\n"
                              "has only one.";

void help_overview(FILE *out)
{
    fprintf(out,
            "%s\n\nUsage: paddock COMMAND [ARGUMENTS]\n"
            "       paddock, alone, for the interactive shell\n\nCommands:\n",
            help_purpose);
    for (const Command *command = commands; command->name; command++)
        fprintf(out, "  %-10s %s\n", command->name, command->summary);
    fprintf(out, "\n%s `paddock COMMAND --help` tells more.\n\nExample:\n  %s\n", help_workspace,
            commands[0].example);
}

static void print_option(const Option *option)
{
    g_autofree char *letter =
        option->letter ? g_strdup_printf("-%c,", option->letter) : g_strdup("");
    g_autofree char *form =
        g_strdup_printf("%3s --%s %s", letter, option->name, option->value ? option->value : "");
    printf("  %-32s %s\n", form, option->help);
}

void help_command(const Command *command)
{
    printf("Usage: paddock %s%s%s\n\n%s.\n", command->name, *command->usage ? " " : "",
           command->usage, command->summary);
    if (command->details)
        printf("%s\n", command->details);
    puts("\nOptions:");
    g_autoptr(GPtrArray) options = command_options(command);
    for (guint i = 0; i < options->len; i++)
        print_option(options->pdata[i]);
    printf("\nExample:\n  %s\n", command->example);
}
