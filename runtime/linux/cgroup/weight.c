/* The curve from CPU shares to weight, worked out here so that no start has to load libm. */
#include "runtime/linux/cgroup/settings.h"

#define LN_10 2.302585092994045684018

/* One binary digit for each squaring. */
static double log2_of(uint64_t number)
{
	int whole = 63 - __builtin_clzll(number);
	double rest = (double)number / (double)(UINT64_C(1) << whole);
	double logarithm = whole, digit = 1;

	for (int i = 0; i < 52; i++) {
		rest *= rest;
		digit /= 2;
		if (rest >= 2) {
			rest /= 2;
			logarithm += digit;
		}
	}
	return logarithm;
}

/* The Taylor series, for an exponent from 0 to 4. */
static double ten_to(double exponent)
{
	double sum = 1, term = 1;

	for (int i = 1; i < 64; i++) {
		term *= exponent * LN_10 / i;
		sum += term;
	}
	return sum;
}

/* log10(weight) is the parabola in log2(shares) through 2 -> 1, 1024 -> 100, 262144 -> 10000. */
uint64_t cgroup_weight_from_shares(uint64_t shares)
{
	if (shares <= 2)
		return 1;
	if (shares >= 262144)
		return 10000;
	double x = log2_of(shares);
	double weight = ten_to((x - 1) * (x + 126) / 612);
	/* Rounds up, but not for the last digits' error. */
	return (uint64_t)(weight - 1e-9) + 1;
}
