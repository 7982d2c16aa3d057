#include "cli/trial.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/linux/privilege.h"
#include "runtime/state/ending.h"

#define TIER_TIMEOUT_MS 60000

static const char config_text[] =
	"{\"ociVersion\": \"" OCI_VERSION "\", \"root\": {\"path\": \"rootfs\"},"
	" \"process\": {\"args\": [\"true\"], \"env\": [\"PATH=/usr/bin:/bin\"],"
	"               \"cwd\": \"/\", \"user\": {\"uid\": 0, \"gid\": 0}},"
	" \"mounts\": [{\"destination\": \"/proc\", \"type\": \"proc\", \"source\": \"proc\"},"
	"              {\"destination\": \"/dev\", \"type\": \"tmpfs\", \"source\": \"tmpfs\"}],"
	" \"linux\": {\"namespaces\": [{\"type\": \"pid\"}, {\"type\": \"mount\"}, {\"type\": \"ipc\"},"
	"                              {\"type\": \"uts\"}, {\"type\": \"network\"}]}}";

void trial_close(struct trial *trial)
{
	if (trial->container.dir >= 0)
		container_destroy(&trial->container, &(struct error){});
	container_close(&trial->container);
	launched_process_close(&trial->init);
	if (trial->folder)
		remove_tree_at(AT_FDCWD, trial->folder);
}

static void add_host_programs(struct arena *arena, struct oci_config *config)
{
	static const char *const folders[] = {"/usr", "/bin", "/lib", "/lib64"};

	for_each_in_array(folder, folders) {
		if (access(*folder, F_OK) < 0)
			continue;
		struct oci_mount *mount = array_push(arena, &config->mounts);
		*mount = (struct oci_mount){
			.destination = *folder, .type = "bind", .source = *folder};
		*array_push(arena, &mount->options) = "rbind";
		*array_push(arena, &mount->options) = "ro";
	}
}

static int make_config(struct arena *arena, string_list command, struct oci_config *config,
		       struct error *err)
{
	struct json *root;
	int result = json_parse(arena, "the trial's config", config_text, strlen(config_text),
				&root, err);

	result = result ?: config_from_json(arena, "the trial's config", root, config, err);
	if (result < 0)
		return result;
	config->process->args = command;
	add_host_programs(arena, config);
	if (!caller_is_host_root()) {
		*array_push(arena, &config->os.namespaces) = (struct oci_namespace){NAMESPACE_USER};
		*array_push(arena, &config->os.uid_mappings) =
			(struct oci_id_mapping){0, geteuid(), 1};
		*array_push(arena, &config->os.gid_mappings) =
			(struct oci_id_mapping){0, getegid(), 1};
	}
	return 0;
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
		.config = arena_new(arena, struct oci_config),
		.profile = arena_new(arena, struct profile),
		.rootless = call->global->rootless,
		.systemd_cgroup = call->global->systemd_cgroup,
	};
	const struct launch_io io = {.streams = {null, null, null}, .dies_with_parent = true};
	int result = make_config(arena, command, request.config, err);
	*request.profile = *profile_built_in("untrusted");
	request.profile->isolation = isolation;
	result = result ?: container_prepare(arena, &request, prepared, err);
	result = result
			 ?: container_create(arena, prepared, &io, &trial->container, &trial->init,
					     err);
	result = result ?: container_start(&trial->container, err);
	return result ?: container_lock(&trial->container, LOCK_EXCLUSIVE, err);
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

	*array_push(call->arena, &command) = tiers[isolation]->trial;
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
