/* Finds the port on which an app answers. It may open several, such as for an API or a debugger, so
 * all are asked at once, and one that has a page is preferred. */
#pragma once

#include "sandbox/sandbox.h"

typedef struct PortSearch PortSearch;

/* Before the app starts. With a `wanted` port no other will do, and otherwise none that is open
 * already. */
PortSearch *port_search_new(Sandbox *sandbox, guint16 wanted, const Wait *wait);
void port_search_free(PortSearch *search);

/* Does not wait for the app. Returns the port, or 0 if it is to be called again in a while. */
guint16 port_search_step(PortSearch *search, const Wait *wait);

/* What it has seen, for a message. */
char *port_search_explain(const PortSearch *search);
