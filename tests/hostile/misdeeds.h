/* A guest that is honest until it is asked to run `misbehave NAME...`, for test_hostile.py.
 *
 * A misdeed is done at once, or in answer to each later request of one type. Either way it has a
 * process of its own, which ends when it returns. The next `misbehave` takes back the last. */
#pragma once

#include "wire/archive.h"
#include "wire/guest_protocol.h"
#include "wire/scope.h"

#define AT_ONCE 0
/* The test's own server, as its --service has it. */
#define SERVICE_PORT 6000

typedef struct {
    const char *name;
    GuestMessage at;
    void (*commit)(Frame *request);
    bool holds_guest; /* It is done in the guest's own process instead. */
} Misdeed;

#define MISDEED(at, function)                                                                      \
    {                                                                                              \
#function, at, function                                                                    \
    }

/* Each ends with a row that has no name. */
extern const Misdeed lies[], floods[], stalls[];

/* Ends the command with status 0, which tells the test that the misdeed has been done. */
void succeed(Frame *request);
_Noreturn void stay(void);

/* Of the latest `misbehave`'s environment. */
const char *variable(const char *name);

/* These go past the guest's own end of the link, so nothing checks them. */
void say_bytes(const void *bytes, size_t size);
/* Empties `*message`. Its streams are passed or, on a relay, numbered unless they are already. */
void say(Frame *message);
Frame connection_to(uint32_t address, uint32_t port, int fd);
/* Returns our end of a new connection. On a relay that is a channel's number. */
int open_connection(uint32_t address, uint32_t port);
bool is_relayed(void);

/* Sends these descriptors with one byte, on a unix socket or, given -1, on the link. */
void attach(int socket, const int *fds, size_t count);
Archive answer_to(const Frame *request);
