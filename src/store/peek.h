/* Reading a database that may not be ours to change. No file is written, made or removed, and no
 * lock is taken, so beside a writer it may find nothing. Whatever fails gives no rows. */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>

typedef struct {
    sqlite3 *db;
    sqlite3_stmt *statement;
} Peek;

/* Not while this process has the store open: closing a file drops all its locks on it. */
Peek peek_start(const char *path, const char *sql);
bool peek_next(Peek *peek);

void peek_clear(Peek *peek);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Peek, peek_clear)
