#include "cli/trial.h"

#include "base/clock.h"
#include "base/file.h"
#include "runtime/linux/credentials.h"
#include "runtime/state/container.h"

#define TIER_TIMEOUT_MS 60000
/* Some builds of gVisor run `true` well, and panic once several tasks are busy. */
#define BUSY_SCRIPT \
	"n='1 2 3 4 5 6 7 8 9'; for i in $n; do (for j in $n; do (:); done) & done; wait"

void trial_close(struct trial *trial)
{
	if (trial->container.dir >= 0)
		container_destroy(&trial->container, &(struct error){});
	container_close(&trial->container);
	launched_process_close(&trial->init);
	if (trial->folder)
		remove_tree_at(AT_FDCWD, trial->folder);
}

static struct oci_config *make_config(struct arena *arena, string_list command)
{
	static const enum oci_namespace_type namespaces[] = {
		NAMESPACE_PID, NAMESPACE_MOUNT, NAMESPACE_IPC, NAMESPACE_UTS, NAMESPACE_NETWORK};
	static const char *const programs[] = {"/usr", "/bin", "/lib", "/lib64"};
	struct oci_config *config = arena_new(arena, struct oci_config);

	*config =
		(struct oci_config){OCI_VERSION, arena_new(arena, struct oci_process), {"rootfs"}};
	config->process->args = command;
	config->process->env = split_words(arena, "PATH=/usr/bin:/bin");
	config->process->cwd = "/";
	*array_push(arena, &config->mounts) = (struct oci_mount){"/proc", "proc", "proc"};
	*array_push(arena, &config->mounts) = (struct oci_mount){"/dev", "tmpfs", "tmpfs"};
	for_each_in_array(path, programs)
		if (access(*path, F_OK) == 0)
			*array_push(arena, &config->mounts) = (struct oci_mount){
				*path, "bind", *path, split_words(arena, "rbind ro")};
	for_each_in_array(type, namespaces)
		array_push(arena, &config->os.namespaces)->type = *type;
	if (!caller_is_host_root())
		config_map_user(arena, config, 0, geteuid(), getegid());
	return config;
}

static int start(const struct invocation *call, enum profile_isolation isolation,
		 string_list command, struct trial *trial, struct error *err)
{
	struct arena *arena = call->arena;
	struct prepared_container *prepared = arena_new(arena, struct prepared_container);
	auto_close int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);

	trial->folder = mkdtemp(arena_string(arena, "/var/tmp/runcage-doctor.XXXXXX"));
	if (!trial->folder || mkdir(arena_printf(arena, "%s/rootfs", trial->folder), 0755) < 0)
		return fail(err, -errno, "make a folder in /var/tmp");
	const struct create_request request = {
		.root = arena_printf(arena, "%s/state", trial->folder),
		.id = arena_printf(arena, "doctor-%d", getpid()),
		.bundle = trial->folder,
		.config = make_config(arena, command),
		.profile = arena_new(arena, struct profile),
		.rootless = call->global->rootless,
		.systemd_cgroup = call->global->systemd_cgroup,
	};
	const struct launch_io io = {.streams = {null, null, null}, .dies_with_parent = true};
	*request.profile = *profile_built_in("untrusted");
	request.profile->isolation = isolation;
	if (container_prepare(arena, &request, prepared, err) < 0 ||
	    container_create(arena, prepared, &io, &trial->container, &trial->init, err) < 0 ||
	    container_start(&trial->container, err) < 0)
		return err->code;
	return container_lock(&trial->container, LOCK_EXCLUSIVE, err);
}

int trial_start(const struct invocation *call, struct trial *trial, struct error *err)
{
	return start(call, ISOLATION_NAMESPACES, split_words(call->arena, "sleep 600"), trial, err);
}

int trial_run(const struct invocation *call, enum profile_isolation isolation, struct error *err)
{
	auto_trial struct trial trial = NO_TRIAL;
	string_list command = split_words(call->arena, "sh -c");
	struct ending ending;

	*array_push(call->arena, &command) = BUSY_SCRIPT;
	if (start(call, isolation, command, &trial, err) < 0)
		return err->code;
	int status = wait_readable(trial.init.pidfd, clock_now_ms() + TIER_TIMEOUT_MS)
			     ?: process_reap(trial.init.pidfd);
	if (status < 0)
		return fail(err, status, "wait for its program");
	if (container_read_ending(&trial.container, &ending))
		return fail_saying(err, -ECHILD, "%s", ending.message);
	return status == 0 ? 0 : fail_saying(err, -ECHILD, "it ended with status %d", status);
}
