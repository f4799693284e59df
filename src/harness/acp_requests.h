/* What an ACP agent asks of a person, and their answers. */
#pragma once

#include "harness/acp_items.h"
#include "harness/rpc.h"

#define ACP_PERMISSION "session/request_permission"

typedef struct {
    Rpc *rpc;
    AcpItems *shown;
    json_t *early; /* Requests that have overtaken the call that they are about. */
    bool asks;
    Policy *policy; /* Of an agent that has no hook. */
} AcpRequests;

/* For permission, or to fill in a form, which has one question for each field. */
void acp_requests_receive(AcpRequests *requests, const json_t *request, bool is_from_subagent,
                          Exchange *exchange);
/* After each update, for the sake of the early ones. */
void acp_requests_resume(AcpRequests *requests, Exchange *exchange);
void acp_requests_answer(AcpRequests *requests, const Answer *answer, Exchange *exchange);
/* The protocol requires an answer to each, even in a turn that is cancelled. */
void acp_requests_cancel(AcpRequests *requests, Exchange *exchange);
