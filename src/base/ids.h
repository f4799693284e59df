/* Identifiers, secrets and time stamps. Each is freed with g_free(). */
#pragma once

/* A version 4 UUID. */
char *id_new(void);

/* `prefix`, then 192 random bits in hexadecimal. */
char *secret_new(const char *prefix);

/* UTC with microseconds, as in 2026-07-01T10:00:00.000001+00:00. */
char *timestamp_now(void);
char *timestamp_after(long seconds);
