/* What the tightening has to know of the host and the image, gathered first so that it is pure. */
#pragma once

#include "base/path.h"
#include "spec/config.h"

struct device_number {
	/* 'c' or 'b'. */
	char type;
	int64_t major;
	int64_t minor;
};

/* What a path on the host is or holds. */
enum host_path_kind {
	/* The zero, so that a path that nobody looked at is refused. */
	HOST_PATH_NOT_FOUND,
	HOST_PATH_ORDINARY,
	HOST_PATH_ROOT,
	HOST_PATH_KERNEL,
	HOST_PATH_DEV,
	HOST_PATH_STATE,
	HOST_PATH_ENGINE_SOCKET,
	HOST_PATH_DEVICE,
	/* A folder in /dev that the profile's `devices` names. */
	HOST_PATH_DEVICE_FOLDER,
};

struct host_path {
	enum host_path_kind kind;
	/* Without links. */
	const char *resolved;
	/* For HOST_PATH_DEVICE. */
	struct device_number device;
	/* For HOST_PATH_NOT_FOUND: a negative errno. */
	int error;
};

/* What a writable folder may hold in the image: it is copied at every start. */
#define MAX_COPIED_BYTES (1 << 20)

enum folder_state {
	FOLDER_COPYABLE,
	FOLDER_TOO_LARGE,
	FOLDER_UNUSABLE,
};

/* A folder of the image that should be writable. */
struct image_folder {
	/* Both are clean. The second is without the image's links. */
	const char *path;
	const char *resolved;
	enum folder_state state;
	bool is_home;
};

struct host_facts {
	/* Whether the caller lacks the host's root. */
	bool rootless;
	/* The tightest limits of the cgroups above the container's; zero is none. */
	uint64_t parent_millicpus;
	uint64_t parent_memory;
	/* What the process would inherit from the caller; a zero limit is none. */
	uint64_t inherited_file_size;
	int inherited_oom_score;
	/* Whether the path that the config gives for a namespace leads to the host's. */
	bool joins_hosts[NAMESPACE_TYPES];
	struct host_path root;
	/* One for each of the config's mounts, filled for the binds. */
	ARRAY(struct host_path) sources;
	ARRAY(struct image_folder) folders;
	/* The host's devices that the profile's `devices` names. */
	ARRAY(struct device_number) permitted_devices;
};

/* For a clean path, on the host or in a container. */
static inline bool path_is_kernels(const char *path)
{
	return path_is_within(path, "/proc") || path_is_within(path, "/sys") ||
	       path_is_within(path, "/dev");
}
