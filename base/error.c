#include "base/error.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* Room for a few paths, so that a long message is cut in its middle and the reason survives. */
#define DRAFT_SIZE (4 * PATH_MAX)
#define WARNING_SIZE (2 * sizeof(struct error))

static void (*warning_handler)(const char *message);
static void (*urgent_warning_handler)(const char *message);

static void keep_both_ends(char *text, size_t size)
{
	static const char gap[] = "...";
	size_t length = strlen(text), half = (size - sizeof(gap)) / 2;

	if (length < size)
		return;
	memcpy(text + half, gap, sizeof(gap) - 1);
	memmove(text + half + sizeof(gap) - 1, text + length - half, half + 1);
}

void error_set(struct error *err, enum error_style style, int code, const char *format, ...)
{
	char draft[DRAFT_SIZE], escaped[4 * sizeof(err->message)];
	const char *reason = style == ERROR_AS_CONTEXT ? err->message : strerror(-code);
	va_list args;

	va_start(args, format);
	vsnprintf(draft, sizeof(draft) - sizeof(*err), format, args);
	va_end(args);
	if (style != ERROR_AS_WRITTEN) {
		size_t used = strlen(draft);
		snprintf(draft + used, sizeof(draft) - used, ": %s", reason);
	}
	keep_both_ends(draft, sizeof(err->message));
	text_printable(escaped, sizeof(escaped), draft);
	keep_both_ends(escaped, sizeof(err->message));
	memset(err, 0, sizeof(*err));
	text_printable(err->message, sizeof(err->message), escaped);
	err->code = code;
}

void warning_set_handler(void (*handler)(const char *message))
{
	warning_handler = urgent_warning_handler = handler;
}

void urgent_warning_set_handler(void (*handler)(const char *message))
{
	urgent_warning_handler = handler;
}

__attribute__((format(printf, 2, 0))) static void hand_to(void (*handler)(const char *message),
							  const char *format, va_list args)
{
	char draft[WARNING_SIZE], message[WARNING_SIZE];

	vsnprintf(draft, sizeof(draft), format, args);
	if (handler)
		handler(text_printable(message, sizeof(message), draft));
}

void warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	hand_to(warning_handler, format, args);
	va_end(args);
}

void urgent_warning(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	hand_to(urgent_warning_handler, format, args);
	va_end(args);
}
