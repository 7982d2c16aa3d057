/* What the commands that make a container share: `create`, `run` and `restore`. */
#pragma once

#include "cli/foreground.h"
#include "runtime/lifecycle/lifecycle.h"

/* First in a command's own struct. */
struct create_options {
	struct attach_options attach;
	const char *bundle;
	bool no_pivot;
	bool no_new_keyring;
	bool keep;
	bool no_subreaper;
};

/* Passes a workload's "READY=1" on to the NOTIFY_SOCKET of runcage's caller, and nothing else. */
struct notify_relay {
	/* -1 if there is nothing to relay. */
	int socket;
	/* What the service manager is to take for the service's main process. */
	pid_t main_pid;
	bool ready;
};

bool notify_is_wanted(void);

/* Before the start. */
int notify_relay_open(const struct container *container, struct notify_relay *relay,
		      struct error *err);

/* Takes one message, when the socket is readable. `context` is the relay. */
void notify_relay_forward(void *context);

/* For a command that is about to exit: returns once the workload is ready, or has ended. */
void notify_relay_wait(struct notify_relay *relay, const struct process_identity *init);

struct creation {
	struct attachment attachment;
	struct container container;
	struct launched_process init;
	struct notify_relay notify;
};

void creation_close(struct creation *creation);
#define auto_creation __attribute__((cleanup(creation_close)))
// clang-format off
#define NO_CREATION {NO_ATTACHMENT, NO_CONTAINER, NO_PROCESS, {.socket = -1}}
// clang-format on

/* From the command line, with the profile loaded. */
int creation_request(const struct invocation *call, struct create_request *request,
		     struct error *err);

/* Refuses a container of Podman's that first ran under another --profile. */
int podman_keep_profile(const struct invocation *call, const struct oci_config *config,
			struct error *err);

/* Opens the attachment, and sees to it that an interrupt during a hook leaves nothing behind. */
int creation_attach(const struct create_options *options, const struct oci_config *config,
		    struct creation *creation, struct error *err);

/* Removes the container after a failure, and returns that failure. */
int creation_give_up(struct creation *creation, struct error *err);

/* Waits for it in the foreground, deletes it unless it is to be kept, and returns its status. */
int creation_stay_with(struct creation *creation, bool keep, struct error *err);
