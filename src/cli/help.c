#include "cli/help.h"

void help_overview(FILE *out)
{
    fputs("Paddock runs coding agents and commands in sandboxes that hold none of your keys, and "
          "keeps\n"
          "their work as a draft until you apply it.\n\nUsage: paddock COMMAND "
          "[ARGUMENTS]\n       paddock, alone, for the interactive shell\n\nCommands:\n",
          out);
    for (const Command *command = commands; command->name; command++)
        fprintf(out, "  %-8s %s\n", command->name, command->summary);
    fprintf(out,
            "\nWS is a workspace's name, its id or the start of its id. Leave it out when the "
            "current folder\n"
            "has only one. `paddock COMMAND --help` tells more.\n\nExample:\n  %s\n",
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
    if (command->options[0])
        puts("\nOptions:");
    for (size_t i = 0; i < OPTION_LISTS_MAX; i++)
        for (const Option *option = command->options[i]; option && option->name; option++)
            print_option(option);
    printf("\nExample:\n  %s\n", command->example);
}
