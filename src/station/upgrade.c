#include "station/upgrade.h"

#include <endian.h>
#include <resolv.h>
#include <stdio.h>
#include <string.h>

#define HEAD_MAX (16 << 10)
#define KEY_HEADER "\r\nsec-websocket-key:"
#define KEY_SIZE 24
#define PROOF_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
#define REFUSAL "HTTP/1.1 426 Upgrade Required\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

static uint32_t rotate(uint32_t word, int by)
{
    return word << by | word >> (32 - by);
}

/* SHA-1, which the handshake demands and nothing relies on. */
static void digest_block(uint32_t state[5], const uint8_t *block)
{
    static const uint32_t constants[] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
    uint32_t words[80], v[5];
    memcpy(words, block, 64);
    memcpy(v, state, sizeof v);
    for (int i = 0; i < 80; i++) {
        words[i] = i < 16 ? be32toh(words[i])
                          : rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        const uint32_t mixes[] = {(v[1] & v[2]) | (~v[1] & v[3]), v[1] ^ v[2] ^ v[3],
                                  (v[1] & v[2]) | (v[3] & (v[1] | v[2])), v[1] ^ v[2] ^ v[3]};
        uint32_t next = rotate(v[0], 5) + mixes[i / 20] + v[4] + constants[i / 20] + words[i];
        memcpy(v, (uint32_t[]){next, v[0], rotate(v[1], 30), v[2], v[3]}, sizeof v);
    }
    for (int i = 0; i < 5; i++)
        state[i] += v[i];
}

void upgrade_prove(const char *key, char ret[UPGRADE_PROOF_SIZE])
{
    /* The text is always 60 bytes, so its padding is always the same. */
    uint8_t blocks[128] = {[126] = 60 * 8 >> 8, [127] = 60 * 8 & 0xff};
    snprintf((char *)blocks, 64, "%.*s" PROOF_SUFFIX "\x80", KEY_SIZE, key);
    uint32_t state[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    digest_block(state, blocks);
    digest_block(state, blocks + 64);
    for (int i = 0; i < 5; i++)
        state[i] = htobe32(state[i]);
    b64_ntop((const uint8_t *)state, sizeof state, ret, UPGRADE_PROOF_SIZE);
}

bool upgrade_accept(int fd, const Wait *wait)
{
    char head[HEAD_MAX] = "", proof[UPGRADE_PROOF_SIZE], answer[256];
    /* A byte at a time, so that what follows stays in the socket. */
    for (size_t size = 0; size < 4 || strcmp(head + size - 4, "\r\n\r\n") != 0; size++)
        if (size == HEAD_MAX - 1 || io_read(fd, head + size, 1, wait) <= 0)
            return false;
    const char *header = strcasestr(head, KEY_HEADER);
    const char *key = header ? header + strlen(KEY_HEADER) : "";
    key += strspn(key, " \t");
    if (strcspn(key, " \t\r") != KEY_SIZE) {
        io_write(fd, REFUSAL, strlen(REFUSAL), wait);
        return false;
    }
    upgrade_prove(key, proof);
    snprintf(answer, sizeof answer,
             "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
             "Sec-WebSocket-Accept: %s\r\n\r\n",
             proof);
    return io_write(fd, answer, strlen(answer), wait);
}
