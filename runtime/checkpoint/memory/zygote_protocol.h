/* What runcage asks of a zygote. Each request is answered with a `struct zygote_answer`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ZYGOTE_NAME "runcage-zygote"

enum zygote_verb {
	/* With a table and the image's folder. It does nothing if it holds that generation. */
	ZYGOTE_LOAD,
	/*
	 * With a table, the pidfd of a process that is ready to execute CRIU, perhaps a v2 cgroup,
	 * and the `tasks` of v1 cgroups. A fork takes that process's place, and answers with its
	 * own pidfd.
	 */
	ZYGOTE_FORK,
	/* With nothing. Answered at once, and again with the exit status of the child `pid`. */
	ZYGOTE_WAIT,
};

struct zygote_request {
	enum zygote_verb verb;
	bool has_v2_cgroup;
	/* The descriptors that CRIU gets, and among them that of its requests. */
	uint32_t fd_count;
	int fds[64];
	int channel;
	pid_t pid;
	/* The name of the session keyring, and then each variable to set, with a NUL after each. */
	char strings[32768];
};

struct zygote_answer {
	int code;
	pid_t pid;
};
