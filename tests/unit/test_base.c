#include "tests/unit/unit.h"

#include <signal.h>

#include "base/clock.h"
#include "base/number.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

struct spelling {
	const char *text;
	uint64_t value;
};

TEST(a_time_stamp_has_the_date_that_libc_gives)
{
	/* Nearly every day, until past 2100, which is no leap year. */
	for (time_t time = 0; time < 4200000000; time += 86400 + 3671) {
		char expected[40];
		strftime(expected, sizeof(expected), "%FT%T.000000007Z", gmtime(&time));
		assert_string_equal(timestamp_of((struct timespec){time, 7}).text, expected);
	}
}

TEST(sizes_are_binary_in_every_spelling)
{
	static const struct spelling cases[] = {
		{"512", 512},	      {"512M", 512 << 20},   {"512m", 512 << 20},
		{"512Mi", 512 << 20}, {"512MiB", 512 << 20}, {"512MB", 512 << 20},
		{"1.5G", 3 << 29},    {"2 k", 2048},
	};
	static const char *const refused[] = {"",    "M",  "-1",   "1.5", "1.M", "1..2M",
					      "1e3", "5X", "1,5G", " 1",  "1 ",	 "8388608T"};
	uint64_t bytes;

	for_each_in_array(row, cases) {
		assert_int_equal(parse_size(row->text, &bytes), 0);
		assert_int_equal(bytes, row->value);
	}
	for_each_in_array(text, refused)
		assert_true(parse_size(*text, &bytes) < 0);
}

TEST(a_duration_never_rounds_to_no_limit)
{
	static const struct spelling cases[] = {
		{"30", 30000},	 {"30s", 30000}, {"500ms", 500}, {"2m", 120000},
		{"1h", 3600000}, {"0", 0},	 {"0.0001s", 1},
	};
	uint64_t milliseconds;

	for_each_in_array(row, cases) {
		assert_int_equal(parse_duration(row->text, &milliseconds), 0);
		assert_int_equal(milliseconds, row->value);
	}
	assert_int_equal(parse_duration("1d", &milliseconds), -EINVAL);
	assert_int_equal(parse_duration("876000h", &milliseconds), 0);
	assert_int_equal(parse_duration("9223372036854775807ms", &milliseconds), -ERANGE);
}

TEST(compound_durations)
{
	static const char *const refused[] = {"",      "h",	"1h30", "1hm",	 "30m1h", "1m30m",
					      "1h 2m", "1h-2m", "1h2d", "1ms1s", "1h.m"};
	uint64_t milliseconds;

	assert_int_equal(parse_duration("1h30m", &milliseconds), 0);
	assert_int_equal(milliseconds, 5400000);
	assert_int_equal(parse_duration("1h0m2.5s7ms", &milliseconds), 0);
	assert_int_equal(milliseconds, 3602507);
	assert_int_equal(parse_duration("1m5ms", &milliseconds), 0);
	assert_int_equal(milliseconds, 60005);
	assert_int_equal(parse_duration("876000h1ms", &milliseconds), -ERANGE);
	for_each_in_array(text, refused)
		assert_int_equal(parse_duration(*text, &milliseconds), -EINVAL);
}

TEST(integers_stop_at_their_range)
{
	uint64_t number;
	int64_t negative;

	assert_int_equal(parse_unsigned("18446744073709551615", UINT64_MAX, &number), 0);
	assert_int_equal(parse_unsigned("18446744073709551616", UINT64_MAX, &number), -ERANGE);
	assert_int_equal(parse_unsigned("+1", 9, &number), -EINVAL);
	assert_int_equal(parse_signed("-9223372036854775808", INT64_MIN, 0, &negative), 0);
	assert_true(negative == INT64_MIN);
	assert_int_equal(parse_signed("9223372036854775808", INT64_MIN, INT64_MAX, &negative),
			 -ERANGE);
}

TEST(bit_lists)
{
	static const char *const refused[] = {"", "1,", "3-1", "0-64", "1-", "a"};
	unsigned long mask = 0;

	assert_int_equal(parse_bit_list("0-2, 7,63", &mask, 64), 0);
	assert_true(mask == (0x87 | 1UL << 63));
	for_each_in_array(text, refused)
		assert_true(parse_bit_list(*text, &mask, 64) < 0);
}

TEST(a_clean_path_never_climbs_above_the_root)
{
	static const char *const cases[][2] = {
		{"", "/"},	     {"a//b/./", "/a/b"},	   {"/../../a", "/a"},
		{"/a/b/../..", "/"}, {"/a/.../..b", "/a/.../..b"},
	};

	for_each_in_array(row, cases)
		assert_string_equal(path_clean(arena, (*row)[0]), (*row)[1]);
	assert_true(path_is_within("/dev/null", "/dev") && path_is_within("/dev", "/"));
	assert_false(path_is_within("/device", "/dev"));
}

TEST(an_error_is_one_line_and_keeps_its_reason)
{
	char *path = memset(arena_alloc(arena, 5000, 1), 'x', 4999);

	assert_int_equal(fail(err, -ENOENT, "open a\n\x1b[2J\xff"), -ENOENT);
	assert_string_equal(err->message, "open a\\x0a\\x1b[2J\\xff: No such file or directory");
	assert_refused(fail_within(err, "mount %s", path), "mount xxx");
	assert_refused(err->code, "No such file or directory");
	assert_refused(refuse(err, "%s on %s: this is why", path, path), "xxx: this is why");
}

TEST(signals_by_name)
{
	assert_int_equal(signal_from_name("sigkill"), SIGKILL);
	assert_int_equal(signal_from_name("RTMIN+3"), SIGRTMIN + 3);
	assert_int_equal(signal_from_name("SIGRTMAX-1"), SIGRTMAX - 1);
	assert_true(signal_from_name("65") < 0 && signal_from_name("RTMIN-1") < 0);
}
