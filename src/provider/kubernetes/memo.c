#include "provider/kubernetes/memo.h"

#include "base/threads.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GHashTable *memos;

static bool try_take(const char *key, Memo **ret)
{
    LOCKED(&lock);
    if (!memos)
        memos = g_hash_table_new(g_str_hash, g_str_equal);
    Memo *memo = g_hash_table_lookup(memos, key);
    if (!memo) {
        memo = g_memdup2(&(Memo){json_object(), flag_new()}, sizeof *memo);
        g_hash_table_insert(memos, g_strdup(key), memo);
    }
    *ret = memo;
    if (memo->is_taken)
        return false;
    flag_lower(memo->free_flag);
    memo->is_taken = true;
    return true;
}

Memo *memo_take(const char *key, const char *what, const Wait *wait, GError **error)
{
    Memo *memo;
    while (!try_take(key, &memo)) {
        if (!io_wait(memo->free_flag, POLLIN, wait)) {
            fail_errno(error, "waiting for %s", what);
            return NULL;
        }
    }
    return memo;
}

void memo_release(Memo *memo)
{
    LOCKED(&lock);
    memo->is_taken = false;
    flag_raise(memo->free_flag);
}
