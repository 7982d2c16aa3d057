#include "base/number.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/arena.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define DECIMAL DIGITS "."
/* A hundred years, which can be added to any clock, also in nanoseconds. */
#define LONGEST_DURATION_MS (100 * 365 * 24 * 3600000ULL)

static int parse_digits(const char *text, size_t length, uint64_t max, uint64_t *value)
{
	uint64_t sum = 0;

	if (length == 0 || strspn(text, DIGITS) < length)
		return -EINVAL;
	for (size_t i = 0; i < length; i++)
		if (__builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, text[i] - '0', &sum))
			return -ERANGE;
	if (sum > max)
		return -ERANGE;
	*value = sum;
	return 0;
}

int parse_unsigned(const char *text, uint64_t max, uint64_t *value)
{
	return parse_digits(text, strlen(text), max, value);
}

int parse_signed(const char *text, int64_t min, int64_t max, int64_t *value)
{
	bool negative = *text == '-';
	uint64_t magnitude;
	int result = parse_unsigned(text + negative, (uint64_t)INT64_MAX + negative, &magnitude);

	if (result < 0)
		return result;
	int64_t number = (int64_t)(negative ? 0 - magnitude : magnitude);
	if (number < min || number > max)
		return -ERANGE;
	*value = number;
	return 0;
}

static int parse_decimal(const char *text, size_t length, uint64_t scale, uint64_t *value)
{
	size_t whole_digits = strspn(text, DIGITS);
	uint64_t whole, fraction = 0, divisor = 1;
	int result = parse_digits(text, whole_digits, INT64_MAX, &whole);

	if (result == 0 && whole_digits < length) {
		size_t places = length - whole_digits - 1;
		if (places > 18)
			return -ERANGE;
		result = parse_digits(text + whole_digits + 1, places, UINT64_MAX, &fraction);
		while (places-- > 0)
			divisor *= 10;
	}
	if (result < 0)
		return result;
	unsigned __int128 total = (unsigned __int128)whole * scale +
				  ((unsigned __int128)fraction * scale + divisor - 1) / divisor;
	if (total > INT64_MAX)
		return -ERANGE;
	*value = (uint64_t)total;
	return 0;
}

int parse_scaled(const char *text, uint64_t scale, uint64_t *value)
{
	size_t length = strspn(text, DECIMAL);

	return text[length] ? -EINVAL : parse_decimal(text, length, scale, value);
}

int parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "kmgt";
	size_t length = strspn(text, DECIMAL);
	const char *unit = text + length + (text[length] == ' ' && text[length + 1]);
	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;

	if (prefix)
		unit += tolower((unsigned char)unit[1]) == 'i' ? 2 : 1;
	if (*unit && strcasecmp(unit, "b") != 0)
		return -EINVAL;
	if (!prefix)
		return parse_digits(text, length, INT64_MAX, bytes);
	return parse_decimal(text, length, 1ULL << (10 * (prefix - prefixes + 1)), bytes);
}

int parse_duration(const char *text, uint64_t *milliseconds)
{
	/* In the only order that is taken, so that 1m30m is not read as if it were meant. */
	static const struct {
		const char *name;
		uint64_t milliseconds;
	} units[] = {{"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
	bool is_bare = !text[strspn(text, DECIMAL)];
	uint64_t total = 0, part;

	for_each_in_array(unit, units) {
		size_t digits = strspn(text, DECIMAL), letters = strcspn(text + digits, DECIMAL);
		bool is_named =
			letters == strlen(unit->name) && text_after(text + digits, unit->name);

		if (is_bare ? !text_is(unit->name, "s") : !is_named)
			continue;
		int result = parse_decimal(text, digits, unit->milliseconds, &part);
		if (result < 0)
			return result;
		total += part;
		if (total > LONGEST_DURATION_MS)
			return -ERANGE;
		text += digits + letters;
	}
	if (*text)
		return -EINVAL;
	*milliseconds = total;
	return 0;
}

static int parse_next_bit(const char **text, size_t bits, uint64_t *bit)
{
	const char *start = *text + strspn(*text, " ");
	size_t length = strspn(start, DIGITS);

	*text = start + length + strspn(start + length, " ");
	return parse_digits(start, length, bits - 1, bit);
}

int parse_bit_list(const char *text, unsigned long *mask, size_t bits)
{
	for (;; text++) {
		uint64_t first, last;
		int result = parse_next_bit(&text, bits, &first);
		if (result < 0)
			return result;
		last = first;
		if (*text == '-') {
			text++;
			result = parse_next_bit(&text, bits, &last);
		}
		if (result < 0 || last < first)
			return result < 0 ? result : -EINVAL;
		for (; first <= last; first++)
			mask[first / LONG_BIT] |= 1UL << (first % LONG_BIT);
		if (*text != ',')
			return *text ? -EINVAL : 0;
	}
}
