/*
 * The standard output and error of a bundle's member. It is restored before anybody has said where
 * they go, so it writes to FIFOs in its folder, which its monitor empties after the claim.
 */
#pragma once

#include "runtime/state/container.h"

struct member_output {
	/* Open for reading too, so that a write never raises SIGPIPE. */
	int fds[2];
	const char *paths[2];
};

// clang-format off
#define NO_MEMBER_OUTPUT {{-1, -1}}
// clang-format on

/* Makes them beside the member's folder, which does not exist yet. */
int member_output_open(struct arena *arena, const char *shelf, const char *id,
		       struct member_output *output, struct error *err);
/* Moves them into it. */
int member_output_keep(const struct member_output *output, const struct container *member,
		       struct error *err);
void member_output_close(struct member_output *output);
