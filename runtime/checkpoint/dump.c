#include "runtime/checkpoint/dump.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/confinement.h"
#include "runtime/checkpoint/descriptors.h"
#include "runtime/checkpoint/file_list.h"
#include "runtime/checkpoint/obstacles/obstacles.h"
#include "runtime/checkpoint/outside_mounts.h"
#include "runtime/checkpoint/process_status.h"
#include "runtime/checkpoint/size.h"
#include "runtime/checkpoint/standstill.h"
#include "runtime/checkpoint/tar/tar.h"
#include "runtime/linux/namespaces.h"

struct dumping {
	const struct dump *dump;
	struct request *request;
	struct manifest manifest;
	struct subject subject;
	struct size_bound bound;
	bool sealed;
};

static bool is_joined(const struct oci_config *config, enum oci_namespace_type type)
{
	return config_namespace(config, type) && !config_makes_namespace(config, type);
}

/* CRIU cannot enter an existing network namespace from the user namespace that it has made anew. */
static bool stays_outside(const struct oci_config *config, enum oci_namespace_type type)
{
	if (type == NAMESPACE_NETWORK)
		return config_namespace(config, type) && !config_namespace(config, NAMESPACE_USER);
	return type != NAMESPACE_TIME && is_joined(config, type);
}

static int leave_out_namespace(struct dumping *dumping, enum oci_namespace_type type,
			       struct error *err)
{
	const struct dump *dump = dumping->dump;
	struct stat status;

	if (type == NAMESPACE_USER || type == NAMESPACE_MOUNT)
		return refuse(err,
			      "CRIU cannot restore into a %s namespace that was joined by its path",
			      oci_namespace_names[type]);
	auto_close int fd = namespace_open(dump->init, type, err);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return fail(err, -errno, "look at the container's %s namespace",
			    oci_namespace_names[type]);
	if (type == NAMESPACE_NETWORK || type == NAMESPACE_PID)
		*array_push(dump->arena, &dumping->request->externals) =
			arena_printf(dump->arena,
				     type == NAMESPACE_PID ? "pid[%ju]:" OUTSIDE_PID_KEY
							   : "net[%ju]:" OUTSIDE_NETWORK_KEY,
				     (uintmax_t)status.st_ino);
	dumping->manifest.outside_network |= type == NAMESPACE_NETWORK;
	dumping->manifest.outside_pid |= type == NAMESPACE_PID;
	if (dump->kept)
		dump->kept->namespaces[type] = take_fd(&fd);
	return 0;
}

/* Returns the container's /dev/console. */
static int leave_out_terminal(const struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;
	auto_close int console = open_in_root(subject->root, "/dev/console", O_PATH);
	auto_close int init = process_open_pid(dump->init);

	if (console < 0)
		return fail(err, console, "find the container's terminal");
	if (dump->kept && (dump->kept->pts = stage_clone_from(init, "/dev/pts", err)) < 0)
		return dump->kept->pts;
	return take_fd(&console);
}

static int leave_out_surroundings(struct dumping *dumping, struct error *err)
{
	const struct dump *dump = dumping->dump;
	struct subject *subject = &dumping->subject;

	for (int type = 0; type < NAMESPACE_TYPES; type++)
		if (stays_outside(dump->plan->config, type) &&
		    leave_out_namespace(dumping, type, err) < 0)
			return err->code;
	if (mounts_leave_out(subject, dumping->request, err) < 0)
		return err->code;
	auto_close int console = dumping->manifest.terminal ? leave_out_terminal(subject, err) : -1;
	if (dumping->manifest.terminal && console < 0)
		return console;
	return descriptors_leave_out(
		&(struct descriptor_search){&subject->processes, dump->inherited, console},
		dumping->request, &dumping->manifest, dump->kept, err);
}

static int find_subject(struct dumping *dumping, struct error *err)
{
	const struct dump *dump = dumping->dump;
	struct subject *subject = &dumping->subject;

	*subject = (struct subject){dump->arena, dump, &dumping->manifest};
	subject->root = request_own(
		dumping->request,
		open_at(AT_FDCWD, arena_printf(dump->arena, "/proc/%d/root", dump->init), O_PATH));
	if (subject->root < 0)
		return fail(err, subject->root, "open the container's root");
	return cgroup_processes(dump->arena, dump->cgroup, &subject->processes, err);
}

/* All that can be known now of whether the image will come back as it is. */
static int find_obstacles(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;

	/* It holds only memory, and the processes run on. */
	if (dump->options->pre_dump)
		return 0;
	return obstacles_in_strays(subject, err)
		       ?: obstacles_in_family(subject, err)
		       ?: obstacles_in_descriptors(subject, err)
		       ?: obstacles_in_sockets(subject, err)
		       ?: obstacles_in_mounts(subject, err)
		       ?: obstacles_in_ipc(subject, err)
		       ?: confinement_verify(dump->arena, dump->plan, dump->init, &subject->processes, err);
}

static int set_page_server(struct request *request, const char *where, struct error *err)
{
	Criu__PageServer *server = arena_new(request->call.arena, Criu__PageServer);
	const char *colon = strrchr(where, ':');
	bool in_brackets = colon && where[0] == '[' && colon[-1] == ']';
	uint64_t port;

	if (!colon || colon == where || parse_unsigned(colon + 1, UINT16_MAX, &port) < 0)
		return refuse(err, "the page server \"%s\" is not ADDRESS:PORT", where);
	criu__page_server__init(server);
	server->address = arena_copy(request->call.arena, where + in_brackets,
				     colon - where - 2L * in_brackets);
	server->has_port = true;
	server->port = (int32_t)port;
	request->options.page_server = server;
	return 0;
}

static int set_parent(struct dumping *dumping, struct error *err)
{
	struct arena *arena = dumping->dump->arena;
	const struct criu_options *options = dumping->dump->options;
	const char *path = path_absolute(arena, options->image_path, options->parent_path);

	if (text_is(path_resolve(arena, path), path_resolve(arena, options->image_path)))
		return refuse(err, "an image cannot be its own parent");
	dumping->request->options.parent_image = (char *)options->parent_path;
	dumping->manifest.has_parent = true;
	return image_read(arena, path, &(struct manifest){}, err);
}

static int describe_dump(struct dumping *dumping, struct error *err)
{
	const struct dump *dump = dumping->dump;
	const struct criu_options *options = dump->options;
	struct request *request = dumping->request;
	struct manifest *manifest = &dumping->manifest;

	set_option(request, pid, dump->init);
	set_option(request, leave_running, options->leave_running);
	set_option(request, track_memory, options->pre_dump || options->parent_path);
	set_option(request, largest_deleted_file, UINT32_MAX);
	if (cgroup_is_frozen(dump->cgroup))
		request->options.freezer = (char *)cgroup_tracers_freezer(dump->cgroup)->path;
	if (manifest->tcp_inside) {
		manifest->tcp_close = false;
		set_option(request, tcp_close, false);
		set_option(request, tcp_established, true);
	}
	request->call.awaits_peer = options->lazy_pages;
	if (options->page_server && set_page_server(request, options->page_server, err) < 0)
		return err->code;
	return options->parent_path ? set_parent(dumping, err) : 0;
}

static int seal(struct dumping *dumping, struct error *err)
{
	int dir = dumping->request->options.image_dir;
	int result =
		dumping->manifest.pre_dump ? 0 : image_untie_init(dumping->dump->arena, dir, err);

	dumping->sealed = true;
	return result ?: image_seal(dumping->dump->arena, dir, &dumping->manifest, err);
}

static int on_event(void *context, const char *event, pid_t pid, struct error *err)
{
	struct dumping *dumping = context;
	const struct dump *dump = dumping->dump;
	const struct criu_options *options = dump->options;

	(void)pid;
	if (text_is(event, "status-ready") && options->status_fd.set) {
		auto_close int fd = (int)options->status_fd.value;
		int result = write_all(fd, "", 1);
		return result < 0 ? fail(err, result, "write to the status descriptor") : 0;
	}
	if (!text_is(event, "post-dump"))
		return 0;
	int image = dumping->request->options.image_dir;
	if (size_check(&dumping->bound, image, true, err) < 0 ||
	    file_list_review(&dumping->subject, image, err) < 0)
		return err->code;
	/* A container that runs on need not wait for the disk. */
	if (options->leave_running && !options->lazy_pages)
		return 0;
	return seal(dumping, err) ?: dump->commit ? dump->commit(dump->context, err) : 0;
}

static int watch_size(void *context, struct error *err)
{
	struct dumping *dumping = context;

	return size_check(&dumping->bound, dumping->request->options.image_dir, false, err);
}

static int take_real_ids(void *context, struct error *err)
{
	auto_buffer struct buffer status = {};
	int result = process_status_read(((struct dumping *)context)->dump->init, &status);

	result = result ?: or_errno(setresgid(process_status_field(&status, "Gid", 10), -1, -1));
	result = result ?: or_errno(setresuid(process_status_field(&status, "Uid", 10), -1, -1));
	return result < 0 ? fail(err, result, "take the container's ids") : 0;
}

/*
 * CRIU reads each process's rlimits. A root without CAP_SYS_RESOURCE, as inside another container,
 * can do that only for processes whose ids are its own real ones. CRIU's survey of the kernel,
 * which it keeps in /run, needs root's real id and so comes first.
 */
static int let_criu_read_rlimits(struct dumping *dumping, struct error *err)
{
	struct criu_call *call = &dumping->request->call, survey = *call;
	struct rlimit limit;

	if (prlimit(dumping->dump->init, RLIMIT_CPU, NULL, &limit) == 0)
		return 0;
	call->prepare = take_real_ids;
	/* A mount can be attached only once. */
	survey.stage = (struct stage){};
	survey.request.kind = CRIU__KIND__FEATURES;
	survey.request.features = &(Criu__Features)CRIU__FEATURES__INIT;
	return criu_run(&survey, err);
}

static struct manifest start_manifest(const struct dump *dump, const struct criu_options *options)
{
	const struct oci_process *process = dump->plan->config->process;

	return (struct manifest){
		.id = dump->id,
		.hostname = dump->plan->config->hostname,
		.created = arena_string(dump->arena, timestamp_now().text),
		.profile = *dump->plan->profile,
		.looked_up = dump->looked_up,
		.pre_dump = options->pre_dump,
		.terminal = process && process->terminal,
		.tcp_established = options->tcp_established,
		.tcp_close = options->tcp_close,
		.external_unix_sockets = options->external_unix_sockets,
		.file_locks = options->file_locks,
		.cgroup_mode = options->cgroup_mode,
	};
}

/* A cgroup namespace has to belong to the user namespace, and so only CRIU can make it there. */
static struct criu_options complete_options(const struct dump *dump)
{
	const uint64_t both = CLONE_NEWUSER | CLONE_NEWCGROUP;
	struct criu_options options = *dump->options;

	if ((dump->plan->new_namespaces & both) == both &&
	    options.cgroup_mode <= CGROUP_MODE_IGNORE)
		options.cgroup_mode = CGROUP_MODE_SOFT;
	return options;
}

static int run_dump(const struct dump *dump, struct error *err)
{
	const struct criu_options completed = complete_options(dump), *options = &completed;
	auto_request struct request request = {};
	struct dumping dumping = {dump, &request, start_manifest(dump, options)};
	int result = request_open(dump->arena, options, dump->plan,
				  options->work_path ?: options->image_path, DUMP_LOG_NAME,
				  &request, err);

	request.call.notified = on_event;
	request.call.context = &dumping;
	result = result ?: find_subject(&dumping, err);
	result = result ?: leave_out_surroundings(&dumping, err);
	result = result ?: find_obstacles(&dumping.subject, err);
	result = result ?: size_foresee(&dumping.subject, &dumping.bound, err);
	if (!options->pre_dump)
		result = result ?: tar_supply_trees(&dumping.subject, &request.call.stage, err);
	result = result ?: describe_dump(&dumping, err);
	result = result ?: let_criu_read_rlimits(&dumping, err);
	result = result ?: image_clear(request.options.image_dir, err);
	request.call.check = watch_size;
	if (result < 0)
		return result;
	result = request_run(&request, options->pre_dump ? CRIU__KIND__PRE_DUMP : CRIU__KIND__DUMP,
			     err);
	if (result == 0 && !dumping.sealed)
		result = seal(&dumping, err);
	if (result < 0)
		obstacles_mend_terminals(&dumping.subject);
	/* What was written is of no use, and may be what fills the disk. */
	if (result < 0 &&
	    (!dumping.sealed || faccessat(request.options.image_dir, MANIFEST_NAME, F_OK, 0) < 0))
		image_clear(request.options.image_dir, &(struct error){});
	return result;
}

/*
 * Freezing first keeps the processes still while they are looked at, and spares CRIU's own way of
 * freezing, which sleeps for 100 ms. A pre-dump is meant to let them run.
 */
int dump_container(const struct dump *dump, struct error *err)
{
	bool was_frozen = cgroup_is_frozen(dump->cgroup);
	bool freezes = was_frozen || !dump->options->pre_dump;
	struct error later;
	int result = freezes ? standstill_reach(dump->arena, dump->cgroup, err) : 0;

	result = result ?: run_dump(dump, err);
	/* A CRIU that is killed leaves the cgroup thawed. */
	bool remains = result < 0 || dump->options->leave_running || dump->options->pre_dump;
	if (remains && freezes && cgroup_freeze(dump->cgroup, was_frozen, &later) < 0)
		warning("%s", later.message);
	return result;
}
