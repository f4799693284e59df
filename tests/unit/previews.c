#include "environment/app.h"
#include "gateway/preview_answer.h"

#include "unit.h"

#define OURS "cache-control: private\r\nx-accel-buffering: no\r\nconnection: close\r\n"
#define OK "HTTP/1.1 200 OK\r\n"

/* What a browser that takes no chunks gets, and then how it ended. */
static char *pass(const char *text, size_t size, GRand *dice)
{
    g_auto(PreviewAnswer) answer = {{"https://p.test", 3000}};
    auto_buffer Buffer out = {0};
    bool is_fit = true;
    for (size_t at = 0, step; is_fit && at < size; at += step) {
        step = dice ? (size_t)g_rand_int_range(dice, 1, (int)(size - at) + 1) : size;
        is_fit = preview_answer_feed(&answer, (Reader){(const uint8_t *)text + at, step}, &out);
    }
    if (is_fit)
        preview_answer_end(&answer, &out);
    put_string(&out, !is_fit ? "<refused>" : answer.is_complete ? "" : "<cut>");
    return g_strdup((const char *)out.data);
}

static const char *const answers[][2] = {
    {OK "Content-Length: 2\r\n\r\nabHTTP/1.1", OK OURS "content-length: 2\r\n\r\nab"},
    {"HTTP/1.0 404\nA:b\n\nrest", "HTTP/1.1 404 \r\na: b\r\n" OURS "\r\nrest"},
    {"HTTP/1.1 103 Early\r\nLink: x\r\n\r\n" OK "\r\n", OK OURS "\r\n"},
    {OK "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n1\r\nc\r\n0\r\n"
        "Set-Cookie: late=1\r\n\r\nmore",
     OK OURS "\r\nabc"},
    {"HTTP/1.1 204 None\r\nContent-Length: 2\r\n\r\nab", "HTTP/1.1 204 None\r\n" OURS "\r\n"},
    {OK "Refresh: 0; url=http://127.0.0.1:3000/a\r\nSet-Cookie: domain=1;Domain=test\r\n\r\n",
     OK "refresh: 0; url=https://p.test/a\r\nset-cookie: domain=1\r\n" OURS "\r\n"},
    {OK "Set-Cookie: __Host-paddock_session =x\r\nLocation: //localhost:3000@x\r\n\r\n",
     OK "location: //localhost:3000@x\r\n" OURS "\r\n"},
    {OK "Content-Length: 3\r\n\r\nab", OK OURS "content-length: 3\r\n\r\nab<cut>"},
    {OK "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n", OK OURS "\r\na<refused>"},
    {OK "Content-Length: -1\r\n\r\n", "<refused>"},
    {OK "A: b\r\n folded\r\n\r\n", "<refused>"},
    {OK "Set-Cookie : a=b\r\n\r\n", "<refused>"},
};

TEST(an_answer_is_written_anew_however_it_is_cut_up)
{
    g_autoptr(GRand) dice = unit_dice();
    for (size_t i = 0; i < 10 * COUNT(answers); i++) {
        const char *const *row = answers[i % COUNT(answers)];
        g_autofree char *passed = pass(row[0], strlen(row[0]), dice);
        g_assert_cmpstr(passed, ==, row[1]);
    }
}

TEST(a_damaged_answer_gives_a_sound_head_or_none)
{
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(GRegex) sound = g_regex_new(
        "^(<\\w+>\\z|HTTP/1\\.1 \\d{3} [^\\r\\n]*\\r\\n([^\\s:]+: [^\\r\\n]*\\r\\n)*\\r\\n)",
        G_REGEX_RAW, 0, NULL);
    for (size_t i = 0; i < 2000; i++) {
        g_autofree char *text = g_strdup(answers[i % COUNT(answers)][0]);
        size_t size = strlen(text);
        for (int changes = g_rand_int_range(dice, 1, 4); changes--;)
            text[g_rand_int_range(dice, 0, (int)size)] =
                "\r\n :;0f\xff"[g_rand_int_range(dice, 0, 9)];
        g_autofree char *whole = pass(text, size, NULL), *in_pieces = pass(text, size, dice);
        g_assert_cmpstr(whole, ==, in_pieces);
        g_assert_true(g_regex_match(sound, whole, 0, NULL));
    }
}

static GString *read_file(void *paths, const char *path)
{
    return g_string_new(g_hash_table_lookup(paths, path));
}

static bool has_program(void *paths, const char *name)
{
    return true;
}

/* Each file is "PATH" or "PATH=TEXT", with ' for ". Returns "SETUP | COMMAND", or NULL. */
static char *detect(const char *const *entries, const char *folder)
{
    g_autoptr(GHashTable) paths = string_map_new();
    for (; *entries; entries++) {
        g_auto(GStrv) parts = g_strsplit(*entries, "=", 2);
        g_hash_table_insert(paths, g_strdup(parts[0]), unit_requote(parts[1] ? parts[1] : ""));
    }
    ProjectFiles files = {paths, folder ? folder : "", read_file, has_program, paths};
    g_autoptr(json_t) app = app_detect(&files, NULL);
    json_array_append(json_object_get(app, "setup"), json_object_get(app, "command"));
    g_auto(GStrv) commands = app ? json_to_bytes_list(json_object_get(app, "setup")) : NULL;
    return app ? g_strjoinv(" | ", commands) : NULL;
}

#define DEV "package.json={'scripts':{'start':'node .','dev':'vite'}}"
#define PIP                                                                                        \
    "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt | "                        \
    "PATH=$PWD/.venv/bin:$PATH python3 "

TEST(a_command_is_worked_out_from_the_files)
{
    static const struct {
        const char *files[5], *expected, *folder;
    } cases[] = {
        {{DEV, "index.html", "package-lock.json"}, "npm ci | npm run dev"},
        {{"package.json={'scripts':{'start':'node .'}}", "yarn.lock"},
         "yarn install --frozen-lockfile | yarn run start"},
        {{"pnpm-lock.yaml", "pnpm-workspace.yaml=packages:\n- apps/*", "apps/web/" DEV},
         "pnpm install --frozen-lockfile | cd apps/web && pnpm run dev"},
        {{DEV, "bun.lock", "src/a.js"},
         "cd .. && bun install --frozen-lockfile | cd .. && bun run dev",
         "src"},
        {{"manage.py", "requirements.txt=django", DEV}, PIP "manage.py runserver ${PORT:-8000}"},
        {{"manage.py", "pyproject.toml", "uv.lock"},
         "uv sync --frozen --no-install-workspace | uv run python manage.py runserver "
         "${PORT:-8000}"},
        {{"app/main.py=app = FastAPI()", "requirements.txt=fastapi"},
         PIP "-m uvicorn app.main:app --reload --port ${PORT:-8000}"},
        {{"main.py=print()", "server.py=app = Flask(__name__)", "requirements.txt=flask"},
         PIP "-m flask --app server.py run --reload --port ${PORT:-5000}"},
        {{"go.mod", "cmd/site/main.go=http.ListenAndServe("},
         "go mod download | go run ./cmd/site"},
        {{"index.html", "package.json={}"}, "python3 -m http.server ${PORT:-8000}"},
        {{"docs/index.html", "frontend/" DEV, "frontend/package-lock.json"},
         "cd frontend && npm ci | cd frontend && npm run dev"},
        {{"go.mod", "main.go=package main", "examples/" DEV}, NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        g_autofree char *found = detect(cases[i].files, cases[i].folder);
        g_assert_cmpstr(found, ==, cases[i].expected);
    }
}
