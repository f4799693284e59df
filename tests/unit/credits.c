#include "gateway/allowance.h"
#include "gateway/seat.h"
#include "store/query.h"
#include "unit.h"

#define GATES 3
#define CALLS 8

typedef struct {
    Scratch *folder;
    char *path;
    Store *store;
    Bank *bank;
    Settings *settings;
    Spender spender;
} Books;

static Books books_open(void)
{
    static const char settings[] = "[credits]\nper_dollar = 2.5\nsandbox_hour = 0";
    Books books = {unit_folder(), .settings = settings_parse(settings, strlen(settings), NULL)};
    books.path = g_build_filename(books.folder->path, "db", NULL);
    books.store = must(store_open(books.path, NULL));
    g_assert_true(
        store_local_owner(books.store, &books.spender.team_id, &books.spender.person_id, NULL));
    books.bank = must(bank_open(books.store, NULL));
    return books;
}

static void books_clear(Books *books)
{
    bank_close(books->bank);
    store_free(books->store);
    settings_unref(books->settings);
    spender_clear(&books->spender);
    g_free(books->path);
    scratch_free(books->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Books, books_clear)

static Account account_now(const Books *books)
{
    LOCKED(&books->bank->lock);
    return *bank_account(books->bank, books->spender.team_id);
}

static void assert_balanced(Store *store, gint64 balance)
{
    g_assert_cmpint(unit_figure(store, "SELECT sum(amount) FROM ledger"), ==, balance);
    g_assert_cmpint(unit_figure(store, "SELECT sum(balance) FROM accounts"), ==, balance);
    g_assert_cmpint(unit_figure(store, "SELECT sum(held) FROM ledger"), ==,
                    unit_figure(store, "SELECT sum(held) FROM holds"));
    g_assert_cmpint(unit_figure(store, "SELECT -sum(amount) FROM ledger WHERE kind = 'model'"), ==,
                    unit_figure(store, "SELECT sum((cost * 5 + 1) / 2) FROM model_calls"));
}

/* What the next engine would find, if this one were killed now. */
static void assert_recoverable(const Books *books)
{
    g_assert_true(bank_flush(books->bank, NULL));
    g_autofree char *path = g_strconcat(books->path, ".copy", NULL);
    unlink(path);
    g_assert_true(store_write(books->store, ORDINARY, NULL, "VACUUM INTO ?", "s", path));
    g_autoptr(Store) store = must(store_open(path, NULL));
    g_autoptr(Bank) bank = must(bank_open(store, NULL));
    g_autoptr(json_t) credits = bank_describe(bank, books->spender.team_id);
    gint64 balance = account_now(books).balance;
    assert_balanced(store, balance);
    g_assert_cmpint(unit_figure(store, "SELECT count(*) FROM holds"), ==, 0);
    g_assert_cmpfloat(json_number_value(json_object_get(credits, "available")), ==,
                      in_credits(balance));
}

static gint64 roll(GRand *dice, gint64 most)
{
    return (gint64)g_rand_double_range(dice, 0, (double)most + 1);
}

static Gate *random_gate(const Books *books, Purse *purse, GRand *dice)
{
    Cover cover = {"it", roll(dice, CREDIT / 10), roll(dice, CREDIT), .pays_for_time = true};
    g_autoptr(Hold) hold =
        hold_new(books->bank, &books->spender, &books->settings->credits, &cover);
    Gate *gate = gate_new(hold, purse, books->settings);
    gate->size = (AllowanceSize){roll(dice, 12), roll(dice, 100000), 4};
    hold_take(hold, NULL);
    return gate;
}

/* It never waits: a call that would is not made. */
static bool begin_call(Reservation *call, Gate *gate, GRand *dice)
{
    g_autoptr(json_t) request = json_pack("{ss sI}", "model", "claude-opus-5", "max_tokens",
                                          1 + (json_int_t)roll(dice, 30000));
    char *text = json_to_line(request);
    g_autoptr(GByteArray) body = g_byte_array_new_take((guint8 *)text, strlen(text));
    Estimate estimate = estimate_call(NULL, API_MESSAGES, request, (size_t)roll(dice, 20000));
    Grant *grant = gate_grant(gate, g_rand_boolean(dice) ? "session" : NULL);
    if (!allowance_reserve(grant, &estimate, body, &(Wait){0, -1}, call, NULL))
        return false;
    g_autoptr(json_t) sent = json_loadb((char *)body->data, body->len, 0, NULL);
    g_assert_cmpint(json_get_integer(sent, "max_tokens"), ==, call->cap);
    gate_ref(gate);
    return true;
}

/* It fails, or uses any part of its cap and often all. */
static void end_call(Reservation *call, GRand *dice)
{
    g_autoptr(Gate) gate = call->grant->gate;
    Meter meter = {0};
    if (roll(dice, 5)) {
        gint64 output = g_rand_boolean(dice) ? call->cap : roll(dice, call->cap);
        g_autofree char *answer = g_strdup_printf(
            "{\"usage\": {\"cache_creation_input_tokens\": %ld, \"output_tokens\": %ld}}",
            call->estimate.input_likely, output);
        meter_init(&meter, VENDOR_ANTHROPIC, false);
        meter_feed(&meter, answer, strlen(answer));
    }
    allowance_settle(call, &meter);
    const Allowance *allowance = &call->grant->allowance;
    g_assert_cmpint(allowance->calls, <=, allowance->size.calls);
    g_assert_cmpint(allowance->tokens + allowance->reserved, <=, allowance->size.tokens);
}

static void build(const Books *books, bool succeeds)
{
    g_autoptr(Hold) fee =
        hold_new(books->bank, &books->spender, &books->settings->credits, &(Cover){"it", CREDIT});
    if (hold_take(fee, NULL) && succeeds)
        hold_charge_build(fee);
}

static void disturb(const Books *books, Purse *purse, Gate **gate, GRand *dice)
{
    gint64 what = roll(dice, 9);
    if (what < 3) {
        hold_release((*gate)->hold);
        gate_unref(*gate);
        *gate = random_gate(books, purse, dice);
    } else if (what == 3) {
        hold_release((*gate)->hold);
    } else if (what == 4) {
        hold_take((*gate)->hold, NULL);
    } else if (what == 5) {
        build(books, g_rand_boolean(dice));
    } else if (what < 8) {
        purse_set_budget(books->bank, purse, purse->spent + purse->reserved + roll(dice, 2000000));
    } else if (what == 8) {
        gint64 balance = account_now(books).held + roll(dice, 4 * CREDIT);
        g_assert_true(bank_set(books->bank, &books->spender, true, balance, NULL));
    } else {
        holds_charge_time(books->bank);
    }
}

TEST(random_work_passes_no_limit_and_the_ledger_balances)
{
    g_auto(Books) books = books_open();
    g_autoptr(GRand) dice = unit_dice();
    g_autoptr(Purse) purse = g_atomic_rc_box_new0(Purse);
    purse->growth = 1;
    Gate *gates[GATES];
    Reservation calls[CALLS] = {0};
    g_assert_true(bank_set(books.bank, &books.spender, true, 3 * CREDIT, NULL));
    for (size_t i = 0; i < GATES; i++)
        gates[i] = random_gate(&books, purse, dice);
    for (int step = 1; step <= 4000; step++) {
        Reservation *call = &calls[roll(dice, CALLS - 1)];
        Gate **gate = &gates[roll(dice, GATES - 1)];
        if (!roll(dice, 7))
            disturb(&books, purse, gate, dice);
        else if (call->hold)
            end_call(call, dice);
        else
            begin_call(call, *gate, dice);
        Account account = account_now(&books);
        g_assert_cmpint(account.held, <=, account.balance);
        g_assert_cmpint(purse->spent + purse->reserved, <=, purse->budget);
        if (step % 500 == 0)
            assert_recoverable(&books);
    }
    for (size_t i = 0; i < CALLS; i++)
        if (calls[i].hold)
            end_call(&calls[i], dice);
    for (size_t i = 0; i < GATES; i++)
        gate_unref(gates[i]);
    g_assert_true(bank_flush(books.bank, NULL));
    assert_balanced(books.store, account_now(&books).balance);
    g_assert_cmpint(account_now(&books).held, ==, 0);
    g_assert_cmpint(unit_figure(books.store, "SELECT count(*) FROM holds"), ==, 0);
    g_assert_cmpint(unit_figure(books.store, "SELECT sum(cost) FROM model_calls"), ==,
                    purse->spent);
    Totals totals = bank_totals(books.bank);
    g_assert_cmpint(MIN(totals.calls, MIN(totals.lowered_calls, totals.refused_calls)), >, 20);
}

TEST(all_of_a_sandboxs_tokens_share_the_bytes_of_its_seats)
{
    g_auto(Books) books = books_open();
    g_autoptr(Hold) hold =
        hold_new(books.bank, &books.spender, &books.settings->credits, &(Cover){"it"});
    g_autoptr(Gate) gate = gate_new(hold, NULL, books.settings);
    Grant *one = gate_grant(gate, "one"), *other = gate_grant(gate, "other");
    const Wait no_wait = {0, -1};
    Seat seats[3] = {0};
    g_assert_true(seat_take(&seats[0], one, MODEL_REQUEST_MAX, &no_wait));
    g_assert_true(seat_take(&seats[1], one, MODEL_REQUEST_MAX, &no_wait));
    g_assert_false(seat_take(&seats[2], other, 1, &no_wait));
    seat_shrink(&seats[0], 1);
    g_assert_false(seat_take(&seats[2], other, MODEL_REQUEST_MAX, &no_wait));
    g_assert_true(seat_take(&seats[2], other, MODEL_REQUEST_MAX - 1, &no_wait));
    for (size_t i = 0; i < COUNT(seats); i++)
        seat_leave(&seats[i]);
    g_assert_cmpuint(gate->seated_bytes + one->allowance.seated + other->allowance.seated, ==, 0);
}

TEST(time_is_paid_from_the_balance_then_the_hold_and_then_on_account)
{
    g_auto(Books) books = books_open();
    CreditSettings rates = {.sandbox_hour = CREDIT};
    g_autoptr(Hold) hold =
        hold_new(books.bank, &books.spender, &rates, &(Cover){"it", CREDIT, .pays_for_time = true});
    g_assert_true(bank_set(books.bank, &books.spender, true, 7 * CREDIT / 4, NULL));
    g_assert_true(hold_take(hold, NULL));
    static const double balances[] = {1.25, 0.75, 0.25, -0.25}, held[] = {1, 0.75, 0.25, 0};
    for (size_t i = 0; i < COUNT(held); i++) {
        hold->paid_until -= (gint64)30 * 60 * 1000;
        holds_charge_time(books.bank);
        g_assert_cmpfloat_with_epsilon(in_credits(account_now(&books).balance), balances[i], 0.1);
        g_assert_cmpfloat_with_epsilon(in_credits(account_now(&books).held), held[i], 0.1);
    }
    g_assert_false(bank_admits(books.bank, books.spender.team_id, "it", 0, NULL));
}

TEST(the_database_refuses_to_change_the_ledger)
{
    g_auto(Books) books = books_open();
    g_assert_true(bank_set(books.bank, &books.spender, true, CREDIT, NULL));
    static const char *const attempts[][2] = {
        {"UPDATE ledger SET amount = 2", "append-only"},
        {"DELETE FROM ledger", "append-only"},
        {"REPLACE INTO ledger SELECT * FROM ledger", "append-only"},
        {"INSERT INTO ledger SELECT NULL, team_id, person_id, NULL, NULL, at, kind, "
         "NULL, 0.5, 0, 0 FROM ledger",
         "REAL"},
        {"INSERT INTO ledger SELECT NULL, team_id, person_id, NULL, NULL, at, 'release', "
         "'h', 0, -1, 0 FROM ledger",
         "held >= 0"},
    };
    for (size_t i = 0; i < COUNT(attempts); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_false(store_write(books.store, ORDINARY, &error, attempts[i][0], ""));
        assert_contains(error->message, attempts[i][1]);
    }
    assert_balanced(books.store, CREDIT);
}
