/* Usage: fuzz --target=NAME [libFuzzer's arguments]. Without a target, it lists them. */
#include "mutate.h"

#define OPTION "--target="

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);

static const Target *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *option = *argc > 1 ? (*argv)[1] : "";
    for (const Target *const *each = targets; *each; each++) {
        if (*argc == 1)
            g_print("%s %zu %s\n", (*each)->name, (*each)->size_max, (*each)->sources);
        else if (g_str_has_prefix(option, OPTION) &&
                 g_str_equal(option + strlen(OPTION), (*each)->name))
            target = *each;
    }
    if (!target && *argc > 1)
        g_printerr("Begin with " OPTION "NAME. With no argument, this lists the names.\n");
    if (!target)
        exit(*argc > 1);
    fuzz_prepare();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Reader input = {data, size};
    const Parser *parser = target_choose(target, &input);
    if (parser)
        parser_try(parser, input);
    return 0;
}

/* The line that names the parser stays as it is. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    static GRand *dice;
    dice = dice ? dice : g_rand_new_with_seed(seed);
    Reader body = {data, size};
    const Parser *parser = target_choose(target, &body);
    size_t start = size - body.left;
    if (!parser || start >= size_max)
        return LLVMFuzzerMutate(data, size, size_max);
    if (!parser->has_json || g_rand_int_range(dice, 0, 5) == 0)
        return start + LLVMFuzzerMutate(data + start, body.left, size_max - start);

    g_autoptr(GString) changed = mutate_lines(body, dice);
    size_t kept = MIN(changed->len, size_max - start);
    memcpy(data + start, changed->str, kept);
    return start + kept;
}
