/* Migration N takes the database from version N to N + 1. A released one is never edited. */
#pragma once

extern const char *const schema_migrations[];
