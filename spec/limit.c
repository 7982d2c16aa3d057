#include "spec/limit.h"

#include "base/number.h"
#include "base/text.h"

static int parse_cpus(const char *text, uint64_t *millicpus)
{
	int result = parse_scaled(text, 1000, millicpus);

	return result == 0 && *millicpus > INT32_MAX ? -ERANGE : result;
}

static int parse_count(const char *text, uint64_t *count)
{
	return parse_unsigned(text, INT32_MAX, count);
}

static const struct {
	int (*parse)(const char *text, uint64_t *amount);
	const char *expected;
} units[] = {
	[LIMIT_BYTES] = {parse_size, "a size such as 512M"},
	[LIMIT_MILLICPUS] = {parse_cpus, "a number of CPUs such as 1.5"},
	[LIMIT_COUNT] = {parse_count, "a whole number"},
	[LIMIT_MILLISECONDS] = {parse_duration, "a duration such as 30s or 1h30m"},
};

int limit_parse(enum limit_unit unit, const char *text, uint64_t *amount, struct error *err)
{
	*amount = 0;
	if (text_is(text, "-1") || text_is(text, "max"))
		return 0;
	int result = units[unit].parse(text, amount);
	if (result == -ERANGE)
		return refuse(err, "%.40s is out of range", text);
	return result < 0 ? refuse(err, "expected %s, not \"%.40s\"", units[unit].expected, text)
			  : 0;
}
