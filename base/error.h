/* The one error idiom: return a negative errno and fill a fixed-size, one-line message. */
#pragma once

#include <errno.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Holds no pointer, so it crosses a fork or a pipe as it is. */
struct error {
	int code;
	char message[1020];
};

enum error_style {
	ERROR_WITH_REASON,
	ERROR_AS_WRITTEN,
	ERROR_AS_CONTEXT,
};

/* Cold: the compiler then keeps the paths that fail small, and away from those that run. */
__attribute__((cold)) PRINTF_LIKE(4) void error_set(struct error *err, enum error_style style,
						    int code, const char *format, ...);

/* A macro, so that the compiler and the analyzer see that the result is negative. */
#define error_result(err, style, code, ...)                  \
	({                                                   \
		int given_ = (code);                         \
		int result_ = given_ < 0 ? given_ : -EIO;    \
		error_set(err, style, result_, __VA_ARGS__); \
		result_;                                     \
	})

/* "mount /proc: Permission denied": what was being done, then the text of `code`. */
#define fail(err, code, ...) error_result(err, ERROR_WITH_REASON, code, __VA_ARGS__)

/* For a message that says it all. */
#define fail_saying(err, code, ...) error_result(err, ERROR_AS_WRITTEN, code, __VA_ARGS__)

/* For bad or forbidden input. */
#define refuse(err, ...) fail_saying(err, -EINVAL, __VA_ARGS__)

/* Puts "CONTEXT: " before the message that a callee left, and keeps its code. */
#define fail_within(err, ...) error_result(err, ERROR_AS_CONTEXT, (err)->code, __VA_ARGS__)

/* Libraries do not log: they hand warnings to whatever the program installed here. */
void warning_set_handler(void (*handler)(const char *message));
PRINTF_LIKE(1) void warning(const char *format, ...);

/* For what must not be missed. Its handler is the one above, unless another is set afterwards. */
void urgent_warning_set_handler(void (*handler)(const char *message));
PRINTF_LIKE(1) void urgent_warning(const char *format, ...);
