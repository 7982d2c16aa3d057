/* Takes the handed descriptors out of a dump, and puts others in their place at a restore. */
#pragma once

#include "runtime/checkpoint/inherited.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/request.h"
#include "runtime/checkpoint/surroundings.h"

struct descriptor_search {
	/* Frozen, or about to be stopped by CRIU. */
	const pid_list *processes;
	const inherited_list *inherited;
	/* The container's /dev/console if it has a terminal, or -1. */
	int console;
};

/* Lists them in the manifest and the request. `kept`, unless NULL, gets a copy of each. */
int descriptors_leave_out(const struct descriptor_search *search, struct request *request,
			  struct manifest *manifest, struct surroundings *kept, struct error *err);

/* One that `surroundings` lacks becomes /dev/null. */
int descriptors_supply(const struct manifest *manifest, const struct surroundings *surroundings,
		       struct request *request, struct error *err);

/* After the restore. Where CRIU has opened a file in place of a pipe, makes it append. */
void descriptors_settle(struct arena *arena, const struct manifest *manifest,
			const struct surroundings *surroundings, const pid_list *processes);
