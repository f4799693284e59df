#include "provider/ec2/group.h"
#include "provider/ec2/profiles.h"
#include "provider/ec2/sources.h"
#include "provider/ec2/xml.h"
#include "unit.h"

/* Appends an element, and returns what it stands for. */
static json_t *random_element(GRand *dice, GString *xml, const char *name, int depth)
{
    int kind = depth ? g_rand_int_range(dice, 0, 3) : 0;
    const char *text = PICK(dice, "", "i-1", "a<b & \"c\"", " é ");
    json_t *value = kind == 0 ? json_string(text) : kind == 1 ? json_array() : json_object();
    g_autofree char *escaped = g_markup_escape_text(kind ? "" : text, -1);
    g_string_append_printf(xml, "<%s%s>%s", name, PICK(dice, "", " xmlns='urn:a'"), escaped);
    for (int count = kind ? g_rand_int_range(dice, 1, 4) : 0; count; count--) {
        const char *key = kind == 1 ? "item" : STRV("", "a", "b", "cSet")[count];
        g_string_append(xml, PICK(dice, "", "\r\n  ", "<!-- x -->"));
        json_t *member = random_element(dice, xml, key, depth - 1);
        if (kind == 1)
            json_array_append_new(value, member);
        else
            json_object_set_new(value, key, member);
    }
    g_string_append_printf(xml, "</%s>", name);
    return value;
}

TEST(xml_is_read_whole_or_not_at_all)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) xml = g_string_new(PICK(dice, "", "<?xml version='1.0'?>\n"));
        g_autoptr(json_t) expected = random_element(dice, xml, "Response", 4);
        g_autoptr(json_t) read = xml_to_json(xml->str, xml->len);
        g_assert_true(json_equal(read, expected));
        gsize place = (gsize)g_rand_int_range(dice, 0, (gint32)xml->len);
        g_assert_null(xml_to_json(xml->str, place));
        xml->str[place] = '\xff';
        g_assert_null(xml_to_json(xml->str, xml->len));
    }
}

TEST(xml_has_no_entities_and_no_endless_depth)
{
    const char *entity = "<!DOCTYPE a [<!ENTITY e 'text'>]><a>&e;</a>";
    g_assert_null(xml_to_json(entity, strlen(entity)));
    g_autoptr(GString) deep = g_string_new(NULL);
    for (int i = 0; i < 20000; i++)
        g_string_append(deep, i < 10000 ? "<a>" : "</a>");
    g_assert_null(xml_to_json(deep->str, deep->len));
}

TEST(a_form_nests_and_escapes)
{
    g_autoptr(json_t) value =
        json_pack("{s[{s[ss]}] si sb}", "A", "B", "x y", "+&=/é", "C", 7, "D", 1);
    g_autoptr(GString) form = g_string_new(NULL);
    aws_form_append(form, "", value);
    g_assert_cmpstr(form->str, ==, "&A.1.B.1=x+y&A.1.B.2=%2B%26%3D%2F%C3%A9&C=7&D=true");
}

TEST(a_profile_is_read_however_it_was_saved)
{
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(json_t) expected = json_pack("{s{ssss}}", "a b", "region", "eu-west-1",
                                           "credential_process", "\"my tool\" 'x'");
    for (int round = 0; round < 300; round++) {
        const char *indent = PICK(dice, "", "  ", "\t");
        const char *const lines[] = {
            PICK(dice, "[profile a b]", "[ profile  \"a b\" ] # mine", "[profile 'a b']"),
            PICK(dice, "region=eu-west-1", "Region = \"eu-west-1\"", "region = eu-west-1 ; near"),
            "s3 =",
            "  region = nested",
            PICK(dice, "", "# region = old"),
            "credential_process = \"my tool\" 'x'",
            PICK(dice, "[sso-session a b]", "[a b]", "[profiles]"),
            "region = another",
        };
        const char *end = PICK(dice, "\n", "\r\n", "\r");
        g_autoptr(GString) text = g_string_new(PICK(dice, "", "\xef\xbb\xbf"));
        for (size_t i = 0; i < COUNT(lines); i++)
            g_string_append_printf(text, "%s%s%s", indent, lines[i], end);
        g_autoptr(json_t) profiles = json_object();
        g_assert_true(profiles_parse(profiles, text->str, text->len, true, NULL));
        g_assert_true(json_equal(profiles, expected));

        g_autoptr(GError) error = NULL;
        text->str[g_rand_int_range(dice, 0, (gint32)text->len)] = (char)g_rand_int(dice);
        g_assert_true(profiles_parse(profiles, text->str, text->len, round % 2, &error) == !error);
    }
}

TEST(a_companys_long_file_is_read_too)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 2000; i++)
        g_string_append_printf(text, "[profile p%d]\r\nsso_session = company\r\nregion = r%d\r\n",
                               i, i);
    g_autoptr(json_t) profiles = json_object();
    g_assert_true(profiles_parse(profiles, text->str, text->len, true, NULL));
    g_assert_cmpuint(json_object_size(profiles), ==, 2000);
    g_assert_true(json_has_string(json_object_get(profiles, "p1999"), "region", "r1999"));
    g_autoptr(GError) error = NULL;
    g_string_append(text, "mistake");
    g_assert_false(profiles_parse(profiles, text->str, text->len, true, &error));
    assert_contains(error->message, "line 6001");
}

TEST(blocks_are_written_as_ec2_writes_them)
{
    g_autoptr(GRand) dice = unit_dice();
    for (int round = 0; round < 300; round++) {
        guint32 any = g_rand_int(dice), bits = (guint32)g_rand_int_range(dice, 0, 33);
        guint32 base = bits ? any >> (32 - bits) << (32 - bits) : 0;
#define BLOCK(n)                                                                                   \
    g_strdup_printf("%u.%u.%u.%u/%u", (n) >> 24, (n) >> 16 & 255, (n) >> 8 & 255, (n)&255, bits)
        g_autofree char *given = BLOCK(any), *plain = BLOCK(base);
        g_autofree char *list = g_strconcat("FD00:0::1, ", given, " ", plain, NULL);
        g_autoptr(json_t) expected = json_pack("[ss]", plain, "fd00::1/128");
        g_autoptr(json_t) blocks = blocks_parse(list, NULL);
        g_assert_true(json_equal(blocks, expected));
    }
    for (const char *const *bad =
             STRV("", "/", "1.2.3", "1.2.3.4/", "1.2.3.4/33", "::/129", "::1 x");
         *bad; bad++)
        g_assert_null(blocks_parse(*bad, NULL));
}

TEST(a_containers_token_goes_nowhere_else_in_the_clear)
{
    for (const char *const *url =
             STRV("https://keys.example/a", "http://127.0.0.9:80/", "http://[::1]/",
                  "http://169.254.170.2/v2", "http://[fd00:ec2::23]/v1");
         *url; url++)
        g_assert_true(is_container_endpoint(*url));
    for (const char *const *url =
             STRV("http://keys.example/", "http://127.0.0.1.example/", "http://10.0.0.1/",
                  "http://169.254.170.2@keys.example/", "http://169.254.170.2.example/",
                  "http://169.254.169.254/", "ftp://localhost/", "localhost", "");
         *url; url++)
        g_assert_false(is_container_endpoint(*url));
}
