/* What commands print: results on standard output, messages on standard error and --log. */
#pragma once

#include "runtime/linux/cgroup/stats.h"

/* `path` may be NULL. `format` is "text", "json" or NULL. */
int log_open(const char *path, const char *format, bool debug, struct error *err);
void log_error(const char *message);
void log_warning(const char *message);
void log_urgent_warning(const char *message);
PRINTF_LIKE(1) void log_debug(const char *format, ...);

int print_text(const struct buffer *text, struct error *err);
int print_json(const struct json *value, enum json_layout layout, struct error *err);

/* Aligned columns. `cells` holds the rows one after another, and any text is safe in it. */
int print_table(const string_list *cells, size_t columns, struct error *err);

/* Adds those of a cgroup's statistics that were measured to `data`, as `runc events` has them. */
void stats_to_json(struct arena *arena, const struct cgroup_stats *stats, struct json *data);
