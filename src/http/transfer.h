/* What the files of this folder that use libcurl have in common. */
#pragma once

#include <curl/curl.h>

#include "http/route.h"
#include "wire/io.h"

typedef struct {
    CURLM *multi; /* It keeps connections from one request to the next. */
    CURL *easy;
    struct curl_slist *pins;
    char failure[CURL_ERROR_SIZE];
    bool over;
    CURLcode result;
} Transfer;

/* Ends any request before it. Options may be set on `easy` afterwards. */
void transfer_begin(Transfer *transfer, const char *url, const Way *way);
/* Does what can be done without waiting. */
void transfer_advance(Transfer *transfer);
/* Waits until more can be done. If it is over already, this fails and says why. */
bool transfer_await(Transfer *transfer, const Wait *wait, GError **error);
/* For one that has just begun: only connects, through any proxy, and sends no request. */
bool transfer_connect(Transfer *transfer, const Wait *wait, GError **error);
void transfer_end(Transfer *transfer);
void transfer_clear(Transfer *transfer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transfer, transfer_clear)
