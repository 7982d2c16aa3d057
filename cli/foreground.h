/* Ties a process to the command that started it: its streams, its terminal and its signals. */
#pragma once

#include <sys/ioctl.h>

#include "base/loop.h"
#include "cli/command.h"
#include "runtime/launch/launch.h"

/* The options that `create`, `run`, `exec` and `restore` share. First in their own structs. */
struct attach_options {
	const char *console_socket;
	const char *pid_file;
	const char *pidfd_socket;
	optional_u64 preserve_fds;
	bool detach;
};

extern const struct option_spec attach_option_specs[];

struct attachment {
	const struct attach_options *options;
	/* For the launch. */
	struct launch_io io;
	/* Our ends of the pipes that stand in for the caller's streams, or -1. */
	int pipes[3];
	int signals;
	/* Another descriptor for attachment_wait() to serve. */
	struct watch event;
	/* Unless NULL, the process is its init, and is followed across hibernations. */
	const struct container *container;
};

// clang-format off
#define NO_ATTACHMENT {.io.streams = {0, 1, 2}, .pipes = {-1, -1, -1}, .signals = -1, .event.fd = -1}
// clang-format on

void attachment_close(struct attachment *attachment);
#define auto_attachment __attribute__((cleanup(attachment_close)))

/* Before the launch: checks the options, and in the foreground makes pipes and holds signals. */
int attachment_open(const struct attach_options *options, bool terminal,
		    struct attachment *attachment, struct error *err);

/* After the launch: sends the terminal and the pidfd where they were asked for, writes the pid. */
int attachment_announce(struct attachment *attachment, const struct launched_process *process,
			const char *kind, struct error *err);

/* False if none of the standard streams is a terminal. */
bool caller_terminal_size(struct winsize *size);

/* Copies the streams and forwards signals until the process ends. Returns its exit status. */
int attachment_wait(struct attachment *attachment, struct launched_process *process,
		    struct error *err);
