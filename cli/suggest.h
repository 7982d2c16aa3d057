/* From an audit log to a profile: suggest_log.c finds what was needed, and suggest.c judges it. */
#pragma once

#include "spec/profile.h"

/* The profile is printed, but does not allow all that the run needed. */
#define EXIT_FALLS_SHORT 2

/* NULL selects all. */
struct log_selection {
	const char *id;
	const char *pod;
};

enum need_kind {
	NEED_CAPABILITY,
	/* The config asks for these, separated by commas, and is refused for that. */
	NEED_ASKED_CAPABILITIES,
	NEED_SYSCALL,
	NEED_FOLDER,
	NEED_WRITABLE_ROOT,
	NEED_NETWORK,
	NEED_LIMIT,
	/* What no key of a profile gives. The value is a sentence. */
	NEED_IMPOSSIBLE,
	/* A sentence too, about what the log may not show. */
	NEED_CAUTION,
};

struct need {
	enum need_kind kind;
	const char *value;
	/* For the reader. It may hold the workload's text, like the value. */
	const char *evidence;
	/* Whether the workload was refused it, and so has not shown that it would do any good. */
	bool was_refused;
	/* Whether a folder belongs to somebody else than root. */
	bool has_owner;
	uint64_t peak;
};
typedef ARRAY(struct need) need_list;

/* Set the first two members. */
struct suggestion {
	struct arena *arena;
	const struct log_selection *selection;
	/* The loosest of the profiles in the log, and in the end the one to suggest. */
	struct profile profile;
	need_list needs;
	bool falls_short;
};

int suggestion_read_log(struct suggestion *suggestion, const char *name, int fd, struct error *err);

/* Takes in a profile that a container of the log has run under. */
void suggestion_widen(struct suggestion *suggestion, const struct profile *profile);

/* Gives the profile's file, and says on standard error why it has each thing. */
struct json *suggestion_conclude(struct suggestion *suggestion);
