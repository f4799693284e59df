#include "account/vault.h"

#include <sodium.h>
#include <unistd.h>

#include "base/threads.h"

#define KEY_SIZE crypto_aead_xchacha20poly1305_ietf_KEYBYTES
#define NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define TAG_SIZE crypto_aead_xchacha20poly1305_ietf_ABYTES

typedef struct {
    guchar bytes[KEY_SIZE];
} MasterKey;

static void master_key_clear(MasterKey *key)
{
    sodium_memzero(key, sizeof *key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MasterKey, master_key_clear)

static bool make_key(const char *path, MasterKey *ret, GError **error)
{
    crypto_aead_xchacha20poly1305_ietf_keygen(ret->bytes);
    return g_file_set_contents_full(path, (char *)ret->bytes, KEY_SIZE,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

static bool load_key(const char *state, bool may_make, MasterKey *ret, GError **error)
{
    static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;
    g_autofree char *path = g_build_filename(state, VAULT_KEY_FILE, NULL), *bytes = NULL;
    if (sodium_init() < 0)
        return fail(error, ERROR_FAILED, "libsodium cannot start");
    LOCKED(&making);
    if (may_make && access(path, F_OK) < 0 && errno == ENOENT)
        return make_key(path, ret, error);
    gsize size = 0;
    if (!g_file_get_contents(path, &bytes, &size, NULL) || size != KEY_SIZE)
        return fail(error, ERROR_CONFLICT,
                    VAULT_KEY_FILE " in the state folder is missing or damaged");
    memcpy(ret->bytes, bytes, KEY_SIZE);
    sodium_memzero(bytes, size);
    return true;
}

char *vault_seal(const char *state, const char *secret, const char *binding, GError **error)
{
    g_auto(MasterKey) key = {0};
    if (!load_key(state, true, &key, error))
        return NULL;
    size_t size = NONCE_SIZE + strlen(secret) + TAG_SIZE;
    g_autofree guchar *sealed = g_malloc(size);
    randombytes_buf(sealed, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed + NONCE_SIZE, NULL, (const guchar *)secret,
                                               strlen(secret), (const guchar *)binding,
                                               strlen(binding), NULL, sealed, key.bytes);
    return g_base64_encode(sealed, size);
}

char *vault_open(const char *state, const char *sealed, const char *binding, GError **error)
{
    g_auto(MasterKey) key = {0};
    if (!load_key(state, false, &key, error))
        return NULL;
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(sealed, &size);
    g_autofree char *secret = g_malloc0(size + 1);
    if (size >= NONCE_SIZE + TAG_SIZE &&
        crypto_aead_xchacha20poly1305_ietf_decrypt((guchar *)secret, NULL, NULL, bytes + NONCE_SIZE,
                                                   size - NONCE_SIZE, (const guchar *)binding,
                                                   strlen(binding), bytes, key.bytes) == 0)
        return g_steal_pointer(&secret);
    fail(error, ERROR_CONFLICT, "it was altered, or sealed with another " VAULT_KEY_FILE);
    return NULL;
}

char *vault_derive(const char *state, const char *purpose, bool makes_key, GError **error)
{
    g_auto(MasterKey) key = {0};
    return load_key(state, makes_key, &key, error)
               ? g_compute_hmac_for_string(G_CHECKSUM_SHA256, key.bytes, KEY_SIZE, purpose, -1)
               : NULL;
}
