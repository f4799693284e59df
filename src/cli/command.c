#include "cli/command.h"

const Command *command_find(const char *name)
{
    for (const Command *command = commands; command->name; command++)
        if (g_str_equal(command->name, name))
            return command;
    return NULL;
}

GPtrArray *command_options(const Command *command)
{
    static const Option help = {"help", 'h', OPTION_FLAG, NULL, "Print its options and an example"};
    GPtrArray *options = g_ptr_array_new();
    for (size_t i = 0; i < OPTION_LISTS_MAX; i++)
        for (const Option *option = command->options[i]; option && option->name; option++)
            g_ptr_array_add(options, (Option *)option);
    g_ptr_array_add(options, (Option *)&help);
    return options;
}
