#include "gateway/tls_hello.h"

#define RECORD_HANDSHAKE 22
#define CLIENT_HELLO 1
#define VERSION_AND_RANDOM (2 + 32)
#define EXTENSION_SERVER_NAME 0
#define NAME_OF_A_HOST 0

static bool take_server_name(Reader extension, char *ret_name)
{
    Reader list, name;
    uint32_t kind;
    if (!take_counted(&extension, 2, &list) || extension.left ||
        !take_big_endian(&list, 1, &kind) || kind != NAME_OF_A_HOST ||
        !take_counted(&list, 2, &name) || list.left)
        return false;
    g_autofree char *text = g_strndup((const char *)name.at, name.left);
    return strlen(text) == name.left && host_normalize(text, ret_name);
}

static bool take_hello(Reader in, char *ret_name)
{
    Reader session, ciphers, compressions, extensions, extension;
    if (!take_skip(&in, VERSION_AND_RANDOM) || !take_counted(&in, 1, &session) ||
        !take_counted(&in, 2, &ciphers) || !take_counted(&in, 1, &compressions) ||
        !take_counted(&in, 2, &extensions))
        return false;
    int names = 0;
    for (uint32_t type; extensions.left;) {
        if (!take_big_endian(&extensions, 2, &type) || !take_counted(&extensions, 2, &extension) ||
            (type == EXTENSION_SERVER_NAME && (names++ || !take_server_name(extension, ret_name))))
            return false;
    }
    return names == 1;
}

/* A hello may be cut into any number of records. */
HelloState tls_hello_name(Reader received, char ret_name[HOST_SIZE])
{
    auto_buffer Buffer handshake = {0};
    for (uint32_t type; take_big_endian(&received, 1, &type);) {
        Reader record, hello;
        if (type != RECORD_HANDSHAKE)
            return HELLO_UNFIT;
        if (!take_skip(&received, 2) || !take_counted(&received, 2, &record))
            break;
        put_bytes(&handshake, record.at, record.left);
        Reader in = reader_of(&handshake);
        if (!take_big_endian(&in, 1, &type) || type != CLIENT_HELLO)
            return HELLO_UNFIT;
        if (take_counted(&in, 3, &hello))
            return take_hello(hello, ret_name) ? HELLO_NAMED : HELLO_UNFIT;
    }
    return HELLO_INCOMPLETE;
}
