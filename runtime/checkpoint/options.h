/* What a caller can ask of a dump or a restore. All zero but the image's path is a plain one. */
#pragma once

#include "base/schema.h"

/* What CRIU does about the cgroups beneath the container's. The container's own is runcage's. */
enum cgroup_mode {
	CGROUP_MODE_DEFAULT,
	CGROUP_MODE_IGNORE,
	CGROUP_MODE_SOFT,
	CGROUP_MODE_FULL,
	CGROUP_MODE_STRICT,
};

extern const char *const cgroup_mode_names[];

/* Takes "ignore", "soft", "full" and "strict", and NULL or "" for the default. */
int cgroup_mode_from_name(const char *name, enum cgroup_mode *mode, struct error *err);

struct criu_options {
	/* NULL looks for `criu` in PATH and the usual folders. */
	const char *program;
	const char *image_path;
	/* Where the log goes; NULL is the image's folder for a dump, the state's for a restore. */
	const char *work_path;
	enum cgroup_mode cgroup_mode;
	/* Only "network" can be emptied, and always is: its devices belong to the engine. */
	string_list empty_namespaces;
	bool tcp_established;
	bool tcp_skip_in_flight;
	bool tcp_close;
	bool external_unix_sockets;
	/* Changes nothing: an init leads its own session, and its terminal stays outside. */
	bool shell_job;
	bool file_locks;
	bool link_remap;
	bool auto_dedup;
	bool lazy_pages;
	/* Has CRIU log every step. */
	bool verbose;

	/* For a dump. */
	/* Refuses, and does not only warn of, whatever would come back changed. */
	bool lossless;
	/* Whether the copies get another network and IPC namespace, with nothing of this one's. */
	bool moves;
	bool leave_running;
	bool pre_dump;
	/* An earlier dump, absolute or relative to the image. */
	const char *parent_path;
	/* ADDRESS:PORT */
	const char *page_server;
	/* Gets one zero byte, and is closed, once lazy pages are served. */
	optional_u64 status_fd;

	/* For a restore. */
	const char *lsm_profile;
	const char *lsm_mount_context;
	/* Unless NULL, it shares memory with the other copies that are restored under this name. */
	const char *zygote;
	/* Unless NULL, and if the init is the zygote's child, gets a link for zygote_read_exit().
	 */
	int *zygote_link;
};

int criu_options_check(const struct criu_options *options, struct error *err);
