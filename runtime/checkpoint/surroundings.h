/* What a container has from outside itself. An image leaves it out, and a restore supplies it. */
#pragma once

#include "base/cleanup.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/plan/plan.h"

typedef ARRAY(int) fd_array;

/* Each descriptor is owned, or negative for none. */
struct surroundings {
	/* The namespaces that CRIU does not make. */
	int namespaces[NAMESPACE_TYPES];
	/* The streams and kept descriptors, by the number that they were handed as. */
	fd_array inherited;
	/* The manifest's held files, in its order. */
	fd_array files;
	/* Likewise its listeners. */
	fd_array listeners;
	/* With a terminal, a detached mount of the devpts that it is in. */
	int pts;
};

// clang-format off
#define NO_SURROUNDINGS {.namespaces = {[0 ... NAMESPACE_TYPES - 1] = -1}, .pts = -1}
// clang-format on

void surroundings_close(struct surroundings *surroundings);
#define auto_surroundings __attribute__((cleanup(surroundings_close)))

/* Where the descriptor handed as `number` goes. */
int *surroundings_slot(struct arena *arena, struct surroundings *surroundings, size_t number);

/* Gives each listener its own backlog again, once there are processes to accept. Free with none. */
void listeners_settle(const struct manifest *manifest, const struct surroundings *surroundings);

/* Whether the plan has a device at `path`. */
bool mounts_plan_device(const struct plan *plan, const char *path);

/* Makes, or opens as the config says, each namespace that the image needs and they lack. */
int surroundings_find_namespaces(const struct manifest *manifest, const struct plan *plan,
				 struct surroundings *surroundings, struct error *err);

/* Gives them a terminal like the image's, and returns its master side. */
int surroundings_make_terminal(struct arena *arena, const struct manifest *manifest,
			       const struct plan *plan, struct surroundings *surroundings,
			       struct error *err);
