#include "provider/kubernetes/turns.h"

#include "base/threads.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *turns;

static bool try_take(const char *key, Turn **ret)
{
    LOCKED(&lock);
    if (!turns)
        turns = g_hash_table_new(g_str_hash, g_str_equal);
    Turn *turn = g_hash_table_lookup(turns, key);
    if (!turn) {
        turn = g_memdup2(&(Turn){json_object(), flag_new()}, sizeof *turn);
        g_hash_table_insert(turns, g_strdup(key), turn);
    }
    *ret = turn;
    if (turn->is_taken)
        return false;
    flag_lower(turn->free_flag);
    turn->is_taken = true;
    return true;
}

Turn *turn_take(const char *key, const char *what, const Wait *wait, GError **error)
{
    Turn *turn;
    while (!try_take(key, &turn)) {
        if (!io_wait(turn->free_flag, POLLIN, wait)) {
            fail_errno(error, "waiting for %s", what);
            return NULL;
        }
    }
    return turn;
}

void turn_release(Turn *turn)
{
    LOCKED(&lock);
    turn->is_taken = false;
    flag_raise(turn->free_flag);
}
