/* One answer of a model's, from its bytes to item events and a message for the history. It may be
 * a stream of events or one JSON object, whatever its content type says. */
#pragma once

#include "harness/builtin/protocol.h"
#include "harness/items.h"

/* Beyond either, the reply is garbled. The first is of one event, or of an answer that is whole. */
#define EVENT_BYTES_MAX ((size_t)8 << 20)
#define PARTS_MAX 256
/* What both vendors take as a call's id or a tool's name. */
#define CALL_ID_MAX 40
#define TOOL_NAME_MAX 64

typedef enum {
    REPLY_OPEN, /* No end has come. */
    REPLY_WHOLE,
    REPLY_TRUNCATED, /* At the limit on tokens. */
    REPLY_DECLINED,
    REPLY_FAILED, /* With a `complaint`. */
    REPLY_GARBLED,
    REPLY_FOREIGN, /* Nothing in it is of the protocol. */
} ReplyEnd;

typedef enum { PART_TEXT, PART_REASONING, PART_CALL } PartKind;

typedef struct {
    PartKind kind;
    json_int_t index;      /* The provider's. */
    char *key;             /* Of its item. For a call, an id that the history does not have yet. */
    GString *text;         /* For a call, its arguments. */
    char *given_id, *name; /* Of a call. */
    /* Of reasoning: what to send back, once the text is put in as `field`. Either may be NULL. */
    json_t *block;
    const char *field;
} Part;

struct Reply {
    const Protocol *protocol;
    const History *history;
    Items *items;
    Exchange *exchange;
    enum { FORM_UNKNOWN, FORM_STREAM, FORM_OBJECT } form;
    GString *pending;
    bool was_understood;
    GPtrArray *parts;
    ReplyEnd end;
    char *complaint;
};

Reply reply_new(const Protocol *protocol, const History *history, Items *items, Exchange *exchange);
void reply_clear(Reply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reply, reply_clear)

/* Returns whether more is wanted. */
bool reply_feed(Reply *reply, const char *bytes, size_t size);
/* After the last bytes. `end` is then final. */
void reply_finish(Reply *reply);

/* Completes the items, and returns the parts of a message. A call whose arguments cannot be used
 * has a `mistake`, to tell the model. */
json_t *reply_accept(Reply *reply);
/* Fails the items, and returns only the text that had come. */
json_t *reply_abandon(Reply *reply);

/* The rest is for protocols. The first two return NULL if there are too many parts. */
Part *reply_begin_part(Reply *reply, PartKind kind, json_int_t index);
Part *reply_begin_call(Reply *reply, json_int_t index, const char *id, const char *name);
/* `part` and `text` may be NULL. */
void reply_add(Reply *reply, Part *part, const char *text);
/* The first end that is given counts. */
void reply_end(Reply *reply, ReplyEnd end);
