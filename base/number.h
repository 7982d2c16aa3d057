/* Strict parsing of numbers, sizes and durations. Each returns 0, -EINVAL or -ERANGE. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Decimal digits and nothing else: no space, no plus sign, no other base. */
int parse_unsigned(const char *text, uint64_t max, uint64_t *value);
int parse_signed(const char *text, int64_t min, int64_t max, int64_t *value);

/* A number such as 1.5, multiplied by `scale`. A positive one never rounds to zero. */
int parse_scaled(const char *text, uint64_t scale, uint64_t *value);

/* Binary sizes: 512, 512M, 512m, 512Mi, 512MiB, 512MB, 1.5G. */
int parse_size(const char *text, uint64_t *bytes);

/* 30, 30s, 500ms, 2m, 1h, 1h30m; at most a hundred years. */
int parse_duration(const char *text, uint64_t *milliseconds);

/* Sets the bits of a list such as "0-3,7" in a zeroed mask of `bits` bits. */
int parse_bit_list(const char *text, unsigned long *mask, size_t bits);
