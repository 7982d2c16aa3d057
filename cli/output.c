#include "cli/output.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"

#define COLUMN_GAP 3

static struct {
	const char *path;
	bool json;
	bool debug;
} log_settings;

static int open_log_file(void)
{
	return open_at(AT_FDCWD, log_settings.path, O_WRONLY | O_CREAT | O_APPEND);
}

int log_open(const char *path, const char *format, bool debug, struct error *err)
{
	if (format && !text_is(format, "text") && !text_is(format, "json"))
		return refuse(err, "--log-format: \"%s\" is not text or json", format);
	log_settings.path = text_is_empty(path) ? NULL : path;
	log_settings.json = text_is(format, "json");
	log_settings.debug = debug;
	if (!log_settings.path)
		return 0;

	/* Opened again for each message, so that it never takes a descriptor of --preserve-fds. */
	auto_close int fd = open_log_file();
	return fd < 0 ? fail(err, fd, "open the log %s", path) : 0;
}

static void log_as_json(int fd, const char *level, const char *message)
{
	auto_arena struct arena arena = {};
	struct timestamp now = timestamp_now();
	struct json *entry = json_add(&arena, NULL, NULL, JSON_OBJECT);

	json_add_text(&arena, entry, "level", level);
	json_add_text(&arena, entry, "msg", message);
	json_add_text(&arena, entry, "time", now.text);
	json_write_fd(entry, JSON_COMPACT, fd);
}

static void log_message(const char *level, const char *message, bool urgent)
{
	auto_close int file = log_settings.path ? open_log_file() : -1;

	if (log_settings.json)
		log_as_json(file >= 0 ? file : STDERR_FILENO, level, message);
	else if (file >= 0)
		dprintf(file, "%s %s: %s\n", timestamp_now().text, level, message);

	/* An engine's standard error is the workload's: with a log, it gets only the urgent. */
	if (file >= 0 ? !urgent : log_settings.json)
		return;
	if (text_is(level, "error"))
		dprintf(STDERR_FILENO, "runcage: %s\n", message);
	else
		dprintf(STDERR_FILENO, "runcage: %s: %s\n", level, message);
}

void log_error(const char *message)
{
	log_message("error", message, true);
}

void log_warning(const char *message)
{
	log_message("warning", message, false);
}

void log_urgent_warning(const char *message)
{
	log_message("warning", message, true);
}

void log_debug(const char *format, ...)
{
	char draft[1024], message[1024];
	va_list args;

	if (!log_settings.debug)
		return;
	va_start(args, format);
	vsnprintf(draft, sizeof(draft), format, args);
	va_end(args);
	log_message("debug", text_printable(message, sizeof(message), draft), false);
}

int print_text(const struct buffer *text, struct error *err)
{
	/* Another program that shares the stream may have made it non-blocking. */
	int result = write_all_until(STDOUT_FILENO, text, NO_DEADLINE);

	return result < 0 ? fail(err, result, "write to standard output") : 0;
}

int print_json(const struct json *value, enum json_layout layout, struct error *err)
{
	auto_buffer struct buffer text = {};

	json_write(value, layout, &text);
	return print_text(&text, err);
}

int print_table(const string_list *cells, size_t columns, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_buffer struct buffer text = {};
	size_t *widths = arena_alloc(&arena, columns, sizeof(*widths));
	const char **safe = arena_alloc(&arena, cells->count, sizeof(*safe));

	for (size_t i = 0; i < cells->count; i++) {
		size_t room = 4 * strlen(cells->items[i]) + 1;
		safe[i] = text_printable(arena_alloc(&arena, room, 1), room, cells->items[i]);
		widths[i % columns] = MAX(widths[i % columns], strlen(safe[i]));
	}
	for (size_t i = 0; i < cells->count; i++) {
		if (i % columns == columns - 1)
			buffer_printf(&text, "%s\n", safe[i]);
		else
			buffer_printf(&text, "%-*s", (int)widths[i % columns] + COLUMN_GAP,
				      safe[i]);
	}
	return print_text(&text, err);
}
