/* `paddock mcp`: operations as tools for an agent that is outside every sandbox. This is a client
 * like the command line, with the person's powers, and its job is to pass on few of them. */
#pragma once

/* `path` is as for mandate_open(). Serves stdin and stdout, and returns the exit status. */
int mcp_stdio_serve(const char *path);
