/* What an examiner can do in its child, and what comes back from one that misbehaves. */
#include <fcntl.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "runtime/tiers/gvisor/reports.h"
#include "tests/unit/unit.h"

static int examine(examiner *judge, const char *text, const void *context, struct error *err)
{
	auto_buffer struct buffer copy = {};

	buffer_add_text(&copy, text);
	return examine_confined(judge, &copy, context, err);
}

static int tell_reach(char *text, const void *held, struct error *err)
{
	auto_close int file = open("/dev/null", O_RDONLY);

	return refuse(err, "%s:%s%s", text, file < 0 ? "" : " opens",
		      read(*(const int *)held, text, 0) < 0 ? "" : " holds");
}

TEST(an_examiner_has_the_text_and_nothing_else)
{
	auto_close int held = open("/dev/null", O_RDONLY);

	assert_int_equal(tell_reach((char[]){"text"}, &held, err), -EINVAL);
	assert_string_equal(err->message, "text: opens holds");
	assert_int_equal(examine(tell_reach, "text", &held, err), -EINVAL);
	assert_string_equal(err->message, "text:");
}

static int misbehave(char *text, const void *unused, struct error *err)
{
	(void)unused;
	if (strsep(&text, " ") && !text)
		_exit(0);
	memset(err->message, '\x1b', sizeof(err->message));
	return 1;
}

TEST(an_examiner_that_misbehaves_gives_an_error_and_plain_text)
{
	assert_int_equal(examine(misbehave, "end", NULL, err), -EPROTO);
	assert_int_equal(examine(misbehave, "answer nonsense", NULL, err), -EIO);
	assert_memory_equal(err->message, "\\x1b\\x1b", 8);
	assert_null(strchr(err->message, '\x1b'));
}

TEST(gvisors_reports_are_put_in_one_line)
{
	assert_int_equal(examine(report_find_crash, "a panic: no\n", NULL, err), 0);
	assert_int_equal(examine(report_find_crash, "a\npanic: \x1b\nstack", NULL, err),
			 GVISOR_CRASHED);
	assert_string_equal(err->message, "gVisor crashed: panic: \\x1b");
	assert_int_equal(examine(report_find_failure, "no JSON", NULL, err), 0);
	assert_int_equal(examine(report_find_failure, "{\"msg\":\"why\\nstack\"}\n{", NULL, err),
			 -ECHILD);
	assert_string_equal(err->message, "runsc: why");
}
