/* The way in: ports on which something inside listens, and connections to them. */
#pragma once

#include "wire/frame.h"

/* These take a GUEST_PORTS and a GUEST_DIAL. */
bool dial_list_ports(const Frame *request);
bool dial_serve(const Frame *request);
