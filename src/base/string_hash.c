/* In a file of its own, because only the engine links libsodium. */
#include <pthread.h>
#include <sodium.h>
#include <string.h>

#include "base/string_sets.h"

static unsigned char key[crypto_shorthash_KEYBYTES];

static void make_key(void)
{
    crypto_shorthash_keygen(key);
}

guint string_hash(const void *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    guint64 hash;
    crypto_shorthash((unsigned char *)&hash, text, strlen(text), key);
    return (guint)hash;
}
