#include "guest/dns.h"

#include <arpa/inet.h>
#include <string.h>

#include "wire/scope.h"

#define LABEL_MAX 63
#define NAME_SIZE_MAX 253
#define IS_ANSWER_OR_NOT_STANDARD 0xf800
#define WANTS_RECURSION 0x0100
#define IS_ANSWER_WITH_AUTHORITY 0x8480 /* And with recursion on offer, or libc asks elsewhere. */
#define NAME_OF_THE_QUESTION 0xc00c
#define CLASS_INTERNET 1
#define LIFETIME_SECONDS 5

static bool take_name(Reader *in, char *name)
{
    size_t length = 0;
    for (Reader label; take_counted(in, 1, &label);) {
        name[length] = '\0';
        if (!label.left)
            return true;
        if (length)
            name[length++] = '.';
        if (label.left > LABEL_MAX || length + label.left > NAME_SIZE_MAX)
            break;
        for (uint32_t byte; take_big_endian(&label, 1, &byte);)
            name[length++] = (char)(byte <= ' ' || byte > '~' || byte == '.' ? '?' : byte);
    }
    return refuse(EPROTO);
}

bool dns_parse(Reader packet, DnsQuery *ret)
{
    Reader in = packet;
    uint32_t flags, questions, type;
    if (!take_skip(&in, 2) || !take_big_endian(&in, 2, &flags) ||
        !take_big_endian(&in, 2, &questions) || !take_skip(&in, 6) ||
        flags & IS_ANSWER_OR_NOT_STANDARD || questions != 1 || !take_name(&in, ret->name) ||
        !take_big_endian(&in, 2, &type) || !take_skip(&in, 2))
        return refuse(EPROTO);
    ret->type = (uint16_t)type;
    ret->echo_size = packet.left - in.left;
    memcpy(ret->echo, packet.at, ret->echo_size);
    return true;
}

static void put_words(Buffer *out, const uint32_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_bytes(out, &(uint16_t){htons((uint16_t)words[i])}, sizeof(uint16_t));
}

void dns_answer(const DnsQuery *query, DnsVerdict verdict, uint32_t address, Buffer *out)
{
    bool has_record = address && query->type == DNS_A;
    uint32_t flags = IS_ANSWER_WITH_AUTHORITY | (query->echo[2] << 8 & WANTS_RECURSION) | verdict;
    const uint32_t header[] = {flags, 1, has_record, 0, 0};
    const uint32_t record[] = {NAME_OF_THE_QUESTION, DNS_A,          CLASS_INTERNET, 0,
                               LIFETIME_SECONDS,     sizeof address, address >> 16,  address};
    put_bytes(out, query->echo, 2);
    put_words(out, header, COUNT(header));
    put_bytes(out, query->echo + 12, query->echo_size - 12);
    put_words(out, record, has_record ? COUNT(record) : 0);
}
