/* The certificates that a caller's programs trust, as one bundle. */
#pragma once

#include <stdbool.h>

/* Whether any variable names certificates, as at a company that inspects TLS. */
bool trust_is_customized(const char *const *variables);
/* The system's, and those in every such variable, in PEM. Nothing else of those files is taken, for
 * one may hold a private key too. Release with g_ref_string_release(). */
char *trust_gather(const char *const *variables);
bool trust_is_system_bundle(const char *path);
