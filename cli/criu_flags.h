/* The options that `checkpoint` and `restore` share. */
#pragma once

#include "cli/command.h"
#include "runtime/checkpoint/options.h"

struct criu_flags {
	struct criu_options options;
	const char *cgroup_mode;
};

/* For a command's table. `type` has a member `criu` of the struct above. */
#define CRIU_OPTION(type, kind, member, ...) OPTION(kind, type, criu.options.member, __VA_ARGS__)
// clang-format off
#define SHARED_CRIU_OPTIONS(type) \
	CRIU_OPTION(type, TEXT, image_path, "image-path", 0, "DIR", "the image (default ./checkpoint)"), \
	CRIU_OPTION(type, TEXT, work_path, "work-path", 0, "DIR", "where CRIU's log goes"), \
	CRIU_OPTION(type, FLAG, tcp_established, "tcp-established", 0, NULL, "keep TCP connections"), \
	CRIU_OPTION(type, FLAG, tcp_close, "tcp-close", 0, NULL, "have TCP connections come back closed"), \
	CRIU_OPTION(type, FLAG, external_unix_sockets, "ext-unix-sk", 0, NULL, "allow datagram sockets with a peer outside"), \
	CRIU_OPTION(type, FLAG, shell_job, "shell-job", 0, NULL, "accepted; a terminal needs no option"), \
	CRIU_OPTION(type, FLAG, file_locks, "file-locks", 0, NULL, "keep file locks"), \
	CRIU_OPTION(type, FLAG, auto_dedup, "auto-dedup", 0, NULL, "drop pages from an image once they are not needed"), \
	CRIU_OPTION(type, FLAG, lazy_pages, "lazy-pages", 0, NULL, "move memory on demand, through `criu lazy-pages`"), \
	CRIU_OPTION(type, LIST, empty_namespaces, "empty-ns", 0, "network", "leave out the network's devices, as is always done"), \
	OPTION(TEXT, type, criu.cgroup_mode, "manage-cgroups-mode", 0, "MODE", "for cgroups inside: ignore (the default), soft, full or strict")
// clang-format on

/* Completes `flags->options`, with absolute paths. */
int criu_flags_settle(const struct invocation *call, struct criu_flags *flags, struct error *err);
