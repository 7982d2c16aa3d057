/*
 * How large an image may be. Processes that share memory since a fork each have it saved, and may
 * each get their own at a restore, so a small container can make an image of any size.
 */
#pragma once

#include "runtime/checkpoint/subject.h"

struct size_bound {
	const struct dump *dump;
	uint64_t largest;
	uint64_t claimed;
};

/* Notes in the manifest what the container uses, and refuses what is sure to be too much. */
int size_foresee(struct subject *subject, struct size_bound *bound, struct error *err);

/* While the image grows, and once it `is_complete`. */
int size_check(struct size_bound *bound, int image_dir, bool is_complete, struct error *err);
