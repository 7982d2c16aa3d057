/* What every unit test file includes. `./unit-tests PATTERN` runs the tests whose names match. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* The project's fail() is another thing than cmocka's, which fail_msg() needs too. */
#undef fail
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

#include "base/json.h"

void unit_register(const char *name, CMUnitTestFunction function);

/* Defines a test, which gets an `arena` and an `err` of its own. */
#define TEST(name)                                                     \
	static void name(struct arena *arena, struct error *err);      \
	static void name##_run(void **state)                           \
	{                                                              \
		name(*state, &(struct error){});                       \
	}                                                              \
	__attribute__((constructor)) static void name##_register(void) \
	{                                                              \
		unit_register(#name, name##_run);                      \
	}                                                              \
	static void name(__attribute__((unused)) struct arena *arena,  \
			 __attribute__((unused)) struct error *err)

#define assert_ok(result)                                     \
	do {                                                  \
		if ((result) < 0)                             \
			fail_msg("failed: %s", err->message); \
	} while (0)

#define assert_refused(result, words)                                         \
	do {                                                                  \
		if ((result) >= 0)                                            \
			fail_msg("accepted, instead of \"%s\"", words);       \
		if (!strstr(err->message, words))                             \
			fail_msg("\"%s\" lacks \"%s\"", err->message, words); \
	} while (0)

/* Parses JSON that is written with ' for ", to spare the backslashes. */
struct json *unit_json(struct arena *arena, const char *text);
