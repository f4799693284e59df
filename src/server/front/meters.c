#include "server/front/meters.h"

#include "base/ids.h"
#include "base/string_sets.h"
#include "wire/scope.h"

typedef struct {
    guint64 count, microseconds;
} Tally;

Meters *meters_new(void)
{
    Meters *meters = g_new0(Meters, 1);
    meters->log = -1;
    meters->tallies = string_map_new();
    return meters;
}

void meters_free(Meters *meters)
{
    close_fd(&meters->log);
    g_hash_table_unref(meters->tallies);
    g_free(meters);
}

static void write_line(Meters *meters, const Served *served)
{
    g_autofree char *now = timestamp_now();
    g_autoptr(json_t) object =
        json_pack("{ss ss* ss* si ss* sf ss ss* ss* ss*}", "time", now, "method", served->method,
                  "route", served->route, "status", (int)served->status, "code", served->code,
                  "duration_ms", (double)served->microseconds / 1000, "address", served->address,
                  "team", served->team, "user", served->user, "workspace_id", served->workspace_id);
    g_autofree char *text = json_to_line(object), *line = g_strconcat(text, "\n", NULL);
    /* A pipe takes so short a line whole or not at all. */
    if (write(meters->log, line, strlen(line)) < 0)
        meters->dropped_lines++;
}

void meters_add(Meters *meters, const Served *served)
{
    write_line(meters, served);
    g_autofree char *labels = g_strdup_printf("method=\"%s\",route=\"%s\",status=\"%u\"",
                                              served->method ? served->method : "",
                                              served->route ? served->route : "", served->status);
    LOCKED(&meters->lock);
    Tally *tally = g_hash_table_lookup(meters->tallies, labels);
    if (!tally) {
        tally = g_new0(Tally, 1);
        g_hash_table_insert(meters->tallies, g_steal_pointer(&labels), tally);
    }
    tally->count++;
    tally->microseconds += (guint64)served->microseconds;
}

void meters_print_head(GString *out, const char *name, const char *type, const char *help)
{
    g_string_append_printf(out, "# HELP paddock_%1$s %3$s\n# TYPE paddock_%1$s %2$s\n", name, type,
                           help);
}

void meters_print(Meters *meters, GString *out)
{
    meters_print_head(out, "http_refused_connections_total", "counter",
                      "Connections beyond the limit.");
    g_string_append_printf(out, "paddock_http_refused_connections_total %lu\n",
                           meters->refused_connections);
    meters_print_head(out, "log_dropped_lines_total", "counter",
                      "Lines for which the log's reader was too slow.");
    g_string_append_printf(out, "paddock_log_dropped_lines_total %lu\n", meters->dropped_lines);
    meters_print_head(out, "http_request_seconds", "summary", "Requests that have ended.");
    LOCKED(&meters->lock);
    g_autoptr(GPtrArray) sorted = string_set_sorted(meters->tallies);
    for (guint i = 0; i < sorted->len; i++) {
        const char *labels = sorted->pdata[i];
        const Tally *tally = g_hash_table_lookup(meters->tallies, labels);
        g_string_append_printf(out,
                               "paddock_http_request_seconds_count{%1$s} %2$lu\n"
                               "paddock_http_request_seconds_sum{%1$s} %3$.6f\n",
                               labels, tally->count, (double)tally->microseconds / 1e6);
    }
}
