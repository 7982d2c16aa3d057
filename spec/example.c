#include "spec/example.h"

#include "base/path.h"
#include "spec/mount_options.h"

#define CAPABILITIES "CAP_AUDIT_WRITE CAP_KILL CAP_NET_BIND_SERVICE"

static struct oci_process *example_process(struct arena *arena)
{
	struct oci_process *process = arena_new(arena, struct oci_process);

	*process = (struct oci_process){
		.terminal = true,
		.args = split_words(arena, "sh"),
		.env = split_words(arena, "PATH=" SYSTEM_PATH " TERM=xterm"),
		.cwd = "/",
		.capabilities = arena_new(arena, struct oci_capabilities),
		.no_new_privileges = true,
	};
	process->capabilities->bounding = split_words(arena, CAPABILITIES);
	process->capabilities->effective = split_words(arena, CAPABILITIES);
	process->capabilities->permitted = split_words(arena, CAPABILITIES);
	*array_push(arena, &process->rlimits) = (struct oci_rlimit){"RLIMIT_NOFILE", 1024, 1024};
	return process;
}

static void add_mounts(struct arena *arena, struct oci_config *config)
{
	static const struct {
		const char *destination, *type, *source, *options;
	} mounts[] = {
		{"/proc", "proc", "proc", ""},
		{"/dev", "tmpfs", "tmpfs", "nosuid strictatime mode=755 size=65536k"},
		{"/dev/pts", "devpts", "devpts",
		 "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"},
		{"/dev/shm", "tmpfs", "shm", "nosuid noexec nodev mode=1777 size=65536k"},
		{"/dev/mqueue", "mqueue", "mqueue", "nosuid noexec nodev"},
		{"/sys", "sysfs", "sysfs", "nosuid noexec nodev ro"},
		{"/sys/fs/cgroup", "cgroup", "cgroup", "nosuid noexec nodev relatime ro"},
	};

	for_each_in_array(mount, mounts)
		*array_push(arena, &config->mounts) =
			(struct oci_mount){mount->destination, mount->type, mount->source,
					   split_words(arena, mount->options)};
}

static void add_namespaces(struct arena *arena, struct oci_config *config,
			   const struct example_options *options)
{
	static const enum oci_namespace_type types[] = {
		NAMESPACE_PID, NAMESPACE_NETWORK, NAMESPACE_IPC, NAMESPACE_UTS, NAMESPACE_MOUNT};

	for_each_in_array(type, types)
		if (*type != NAMESPACE_NETWORK || !options->rootless)
			array_push(arena, &config->os.namespaces)->type = *type;
	if (options->cgroup_namespace)
		array_push(arena, &config->os.namespaces)->type = NAMESPACE_CGROUP;
}

/* One id is mapped, and without a network namespace the kernel allows no sysfs. */
static void make_rootless(struct arena *arena, struct oci_config *config,
			  const struct example_options *options)
{
	config_map_user(arena, config, 0, options->uid, options->gid);
	for_each(mount, config->mounts) {
		mount_drop_options(arena, mount, "gid=");
		if (text_is(mount->type, "sysfs"))
			*mount = (struct oci_mount){
				"/sys", "none", "/sys",
				split_words(arena, "rbind nosuid noexec nodev ro")};
	}
}

struct oci_config *config_example(struct arena *arena, const struct example_options *options)
{
	struct oci_config *config = arena_new(arena, struct oci_config);

	*config = (struct oci_config){
		OCI_VERSION, example_process(arena), {"rootfs", true}, "runcage"};
	config->os.masked_paths = split_words(arena, USUAL_MASKED_PATHS);
	config->os.readonly_paths = split_words(arena, USUAL_READONLY_PATHS);
	add_mounts(arena, config);
	add_namespaces(arena, config, options);
	if (options->rootless)
		make_rootless(arena, config, options);
	else
		array_push(arena, &config->os.resources.devices)->access = "rwm";
	return config;
}
