#include "mutate.h"

#define STRING_GROWTH 64
#define SEEN_MAX 512

#define ODD_VALUES                                                                                 \
    "[null, true, false, 0, 1, -1, 0.5, 1e308, 4294967296, 9223372036854775807, "                  \
    "-9223372036854775808, \"\", \"\\u0000\", \"\\u001b[2J\\n\", [], {}, [null], [{}], [\"\"]]"

/* Where a value is: under `key` in an object, or else at `index` in an array. */
typedef struct {
    json_t *parent;
    const char *key;
    size_t index;
} Slot;

static guint below(GRand *dice, size_t count)
{
    return (guint)g_rand_int_range(dice, 0, (gint32)count);
}

static json_t *slot_value(const Slot *slot)
{
    return slot->key ? json_object_get(slot->parent, slot->key)
                     : json_array_get(slot->parent, slot->index);
}

static void list_slots(json_t *parent, GArray *slots)
{
    const char *key;
    json_t *value;
    json_object_foreach (parent, key, value) {
        g_array_append_val(slots, ((Slot){parent, key}));
        list_slots(value, slots);
    }
    for (size_t i = 0; i < json_array_size(parent); i++) {
        g_array_append_val(slots, ((Slot){parent, NULL, i}));
        list_slots(json_array_get(parent, i), slots);
    }
}

/* Remembers this member, and returns some [key, value] that has been seen in any input. */
static const json_t *trade(const Slot *slot, GRand *dice)
{
    static json_t *seen;
    seen = seen ? seen : json_array();
    if (json_array_size(seen) == SEEN_MAX)
        json_array_remove(seen, below(dice, SEEN_MAX));
    json_array_append_new(
        seen, json_pack("[so]", slot->key ? slot->key : "", json_deep_copy(slot_value(slot))));
    return json_array_get(seen, below(dice, json_array_size(seen)));
}

static json_t *odd_value(GRand *dice)
{
    g_autoptr(json_t) all = json_loads(ODD_VALUES, JSON_ALLOW_NUL, NULL);
    return json_incref(json_array_get(all, below(dice, json_array_size(all))));
}

/* Through libFuzzer, which has the dictionary and knows what strings were compared with. */
static json_t *changed_string(const char *text)
{
    size_t size = strlen(text);
    g_autofree char *bytes = g_realloc(g_strdup(text), size + STRING_GROWTH);
    return json_text_sized(bytes, LLVMFuzzerMutate((uint8_t *)bytes, size, size + STRING_GROWTH));
}

/* To pass the limits on lengths, with characters of several bytes wherever one is cut. */
static json_t *long_string(GRand *dice)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint length = below(dice, 700); text->len < length;)
        g_string_append(text, g_rand_boolean(dice) ? "a" : "\u20ac");
    return json_string(text->str);
}

/* Takes `value`. NULL removes it. */
static void put(const Slot *slot, json_t *value)
{
    if (slot->key && value)
        json_object_set_new(slot->parent, slot->key, value);
    else if (slot->key)
        json_object_del(slot->parent, slot->key);
    else if (value)
        json_array_set_new(slot->parent, slot->index, value);
    else
        json_array_remove(slot->parent, slot->index);
}

static void add_beside(const Slot *slot, const char *key, const json_t *value)
{
    if (slot->key)
        json_object_set_new(slot->parent, key, json_deep_copy(value));
    else
        json_array_insert_new(slot->parent, slot->index, json_deep_copy(slot_value(slot)));
}

static void change_slot(const Slot *slot, GRand *dice)
{
    const json_t *other = trade(slot, dice);
    const char *text = json_string_value(slot_value(slot));
    guint chance = below(dice, 16);
    if (chance < 2)
        put(slot, NULL);
    else if (chance < 5)
        put(slot, odd_value(dice));
    else if (chance < 8)
        put(slot, json_deep_copy(json_array_get(other, 1)));
    else if (chance < 11)
        add_beside(slot, json_string_value(json_array_get(other, 0)), json_array_get(other, 1));
    else if (chance < 12)
        put(slot, long_string(dice));
    else
        put(slot, text ? changed_string(text) : json_integer(below(dice, 1 << below(dice, 20))));
}

static char *changed_line(const char *line, GRand *dice)
{
    size_t prefix = strcspn(line, "{");
    g_autoptr(json_t) object = json_loads(line + prefix, JSON_ALLOW_NUL, NULL);
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(Slot));
    list_slots(object, slots);
    if (!slots->len)
        return g_strdup(line);
    change_slot(&g_array_index(slots, Slot, below(dice, slots->len)), dice);
    g_autofree char *text = json_dumps(object, JSON_COMPACT);
    return g_strdup_printf("%.*s%s", (int)prefix, line, text ? text : "");
}

GString *mutate_lines(Reader text, GRand *dice)
{
    g_autoptr(GPtrArray) lines = string_list_new();
    do
        g_ptr_array_add(lines, take_line(&text));
    while (text.left);

    guint at = below(dice, lines->len), chance = below(dice, 16);
    g_autofree char *line = g_ptr_array_steal_index(lines, at);
    if (chance == 1)
        g_ptr_array_insert(lines, (gint)at, g_strdup(line));
    if (chance > 2)
        g_ptr_array_insert(lines, (gint)at, changed_line(line, dice));
    else if (chance)
        g_ptr_array_insert(lines, (gint)below(dice, lines->len + 1), g_strdup(line));

    GString *changed = g_string_new(NULL);
    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(changed, "%s\n", (char *)lines->pdata[i]);
    return changed;
}
