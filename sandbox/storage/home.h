/*
 * A sandbox's home: the folder in the store for all that it has on disk.
 *
 * A home goes with its container, as a lease. A reboot ends the container and leaves the home,
 * which is then cleared away unless it has a name: a link in the store, made from a state root and
 * an id.
 */
#pragma once

#include "base/cleanup.h"
#include "runtime/lifecycle/lifecycle.h"

/*
 * Makes an empty one for the container that `create` is to make, and adds it to the leases. Until
 * home_settle(), it is cleared away once the calling process has ended.
 */
int home_make(struct arena *arena, struct create_request *create, const char **home,
	      struct error *err);
void home_settle(const struct container *container);

/* The one among these leases, or NULL. Pure. */
const char *home_of(const string_list *leases);

enum home_state {
	/* Its container is there, perhaps in another mount namespace. */
	HOME_IN_USE,
	/* Its container is gone, and it has a disk or a dump to make another from. */
	HOME_WAITS,
	/* It has neither. */
	HOME_IS_EMPTY,
	HOME_HAS_EXPIRED,
};

struct named_home {
	const char *name;
	const char *path;
	enum home_state state;
	bool is_of_this_boot;
	/* The dump of its hibernation, and a disk that has kept its files. Either may be NULL. */
	const char *dump;
	const char *disk;
	/* A deadline of this boot's. */
	optional_i64 ends_at;
	int lock;
};
// clang-format off
#define NO_NAMED_HOME {.lock = -1}
// clang-format on

static inline void named_home_close(struct named_home *home)
{
	close_fd(&home->lock);
}
#define auto_named_home __attribute__((cleanup(named_home_close)))

/* False if no home has that name. Whoever `locks` it may make its container, or remove it. */
bool home_find(struct arena *arena, const char *root, const char *id, bool locks,
	       struct named_home *home);

/* The ids that have a home under this state root, sorted. */
int home_list_names(struct arena *arena, const char *root, string_list *ids, struct error *err);

/*
 * Needs a lock. Names a container's home by its state root and its id, and has its hibernations
 * linked there. The home is kept until `ends_at`, by the wall clock.
 */
int home_name(struct container *container, optional_i64 ends_at, struct error *err);

/* Comes before a home that waits is used for a container that does not have it as a lease. */
int home_lend(struct arena *arena, const char *home, struct error *err);
/* The home and its name become the leases of that container. */
int home_take_back(struct container *container, const struct named_home *home, struct error *err);
/* The end of that, which removes the dump. For whoever finds the record written. */
void home_forget_waiting(const struct container *container, const struct named_home *home);

/* Needs the exclusive lock. Lends it, so that the container can be destroyed without it. */
int home_let_go(struct container *container, struct error *err);

/* With its name, its dump, and whatever is still mounted in it. */
int home_remove(struct arena *arena, const struct named_home *home, struct error *err);

/* Clears away the homes whose maker has been killed. home_make() does so too. */
void homes_sweep_unfinished(void);
/* Also those of earlier boots that do not wait. The first home_make() of a boot does so too. */
void homes_sweep(void);
