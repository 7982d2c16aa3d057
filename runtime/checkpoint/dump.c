#include "runtime/checkpoint/dump.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/number.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/checkpoint/confinement.h"
#include "runtime/checkpoint/entered_namespaces.h"
#include "runtime/checkpoint/obstacles/obstacles.h"
#include "runtime/linux/namespaces.h"

const struct subject_mount *subject_mount(const struct subject *subject, uint64_t id)
{
	for_each(mount, subject->mounts)
		if (mount->entry.id == id)
			return mount;
	return NULL;
}

int subject_note_loss(struct subject *subject, const struct error *err)
{
	if (subject->dump->options->lossless)
		return err->code;
	if (!subject->has_warned)
		warning("%s", err->message);
	subject->has_warned = true;
	return 0;
}

static bool stays_outside(const struct subject *subject, enum oci_namespace_type type)
{
	const struct oci_config *config = subject->dump->plan->config;

	if (subject->manifest->entered_namespaces & namespace_flag(type))
		return true;
	if (type == NAMESPACE_NETWORK)
		return config_namespace(config, type) && !config_namespace(config, NAMESPACE_USER);
	return type != NAMESPACE_TIME && type != NAMESPACE_USER && config_namespace(config, type) &&
	       !config_makes_namespace(config, type);
}

static int leave_out_namespace(struct subject *subject, enum oci_namespace_type type,
			       struct error *err)
{
	const struct dump *dump = subject->dump;
	struct stat status;

	if (type == NAMESPACE_MOUNT)
		return refuse(err,
			      "CRIU cannot restore into a %s namespace that was joined by its path",
			      oci_namespace_names[type]);
	auto_close int fd = namespace_open(dump->init, type, err);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return fail(err, -errno, "look at the container's %s namespace",
			    oci_namespace_names[type]);
	if (type == NAMESPACE_PID ||
	    (type == NAMESPACE_NETWORK && !(subject->manifest->entered_namespaces & CLONE_NEWNET)))
		*array_push(dump->arena, &subject->request->externals) =
			arena_printf(dump->arena,
				     type == NAMESPACE_PID ? "pid[%ju]:" OUTSIDE_PID_KEY
							   : "net[%ju]:" OUTSIDE_NETWORK_KEY,
				     (uintmax_t)status.st_ino);
	subject->manifest->outside_network |= type == NAMESPACE_NETWORK;
	subject->manifest->outside_pid |= type == NAMESPACE_PID;
	if (dump->kept)
		dump->kept->namespaces[type] = take_fd(&fd);
	return 0;
}

static int leave_out_surroundings(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;

	if (entered_namespaces_choose(subject, err) < 0)
		return err->code;
	for (int type = 0; type < NAMESPACE_TYPES; type++)
		if (stays_outside(subject, type) && leave_out_namespace(subject, type, err) < 0)
			return err->code;
	if (mounts_leave_out(subject, err) < 0)
		return err->code;
	if (!subject->manifest->terminal)
		return descriptors_leave_out(subject, -1, err);

	auto_close int console = open_in_root(subject->root, "/dev/console", O_PATH);
	auto_close int init = process_open_pid(dump->init);
	if (console < 0)
		return fail(err, console, "find the container's terminal");
	if (dump->kept && (dump->kept->pts = stage_clone_from(init, "/dev/pts", err)) < 0)
		return dump->kept->pts;
	return descriptors_leave_out(subject, console, err);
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
		       ?: obstacles_in_protection_keys(subject, err)
		       ?: confinement_verify(dump->plan, dump->init, &subject->processes, err);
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

static int describe_dump(struct subject *subject, struct error *err)
{
	const struct dump *dump = subject->dump;
	const struct criu_options *options = dump->options;
	struct request *request = subject->request;
	struct manifest *manifest = subject->manifest;

	set_option(request, pid, dump->init);
	set_option(request, leave_running, options->leave_running);
	set_option(request, track_memory, options->pre_dump || options->parent_path);
	set_option(request, largest_deleted_file, UINT32_MAX);
	/* What waits in a listener stays there. */
	if (dump->keeps_listeners)
		set_option(request, tcp_skip_in_flight, true);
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
	if (!options->parent_path)
		return 0;

	const char *parent = path_absolute(dump->arena, options->image_path, options->parent_path);
	if (text_is(path_resolve(dump->arena, parent),
		    path_resolve(dump->arena, options->image_path)))
		return refuse(err, "an image cannot be its own parent");
	request->options.parent_image = (char *)options->parent_path;
	manifest->has_parent = true;
	return image_read(dump->arena, parent, &(struct manifest){}, err);
}

static int seal(struct subject *subject, struct error *err)
{
	int dir = subject->request->options.image_dir;
	int result = subject->manifest->pre_dump ? 0 : image_untie_init(subject->arena, dir, err);

	subject->is_sealed = true;
	return result ?: image_seal(subject->arena, dir, subject->manifest, err);
}

static int on_event(void *context, const char *event, pid_t pid, struct error *err)
{
	struct subject *subject = context;
	const struct dump *dump = subject->dump;
	const struct criu_options *options = dump->options;

	(void)pid;
	if (text_is(event, "status-ready") && options->status_fd.set) {
		auto_close int fd = (int)options->status_fd.value;
		int result = write_all(fd, "", 1);
		return result < 0 ? fail(err, result, "write to the status descriptor") : 0;
	}
	if (!text_is(event, "post-dump"))
		return 0;
	if (size_check(subject, true, err) < 0 || image_review_files(subject, err) < 0 ||
	    memory_lend(subject, err) < 0)
		return err->code;
	/* A container that runs on need not wait for the disk. */
	if (options->leave_running && !options->lazy_pages)
		return 0;
	return seal(subject, err) ?: dump->commit ? dump->commit(dump->context, err) : 0;
}

static int watch_size(void *subject, struct error *err)
{
	return size_check(subject, false, err);
}

static int take_real_ids(pid_t init, struct error *err)
{
	auto_buffer struct buffer status = {};
	int result = process_status_read(init, &status);

	result = result ?: or_errno(setresgid(process_status_field(&status, "Gid", 10), -1, -1));
	result = result ?: or_errno(setresuid(process_status_field(&status, "Uid", 10), -1, -1));
	return result < 0 ? fail(err, result, "take the container's ids") : 0;
}

static int prepare_criu(void *context, struct error *err)
{
	const struct subject *subject = context;
	const struct dump *dump = subject->dump;
	int entered = (int)subject->manifest->entered_namespaces;
	auto_close int init = entered ? process_open_pid(dump->init) : -1;

	if (entered && setns(init, entered) < 0)
		return fail(err, -errno, "enter the container's namespaces");
	if (plan_user_flag(dump->plan) &&
	    namespace_links_cover(subject->arena, dump->init, err) < 0)
		return err->code;
	return subject->takes_real_ids ? take_real_ids(dump->init, err) : 0;
}

/*
 * CRIU reads each process's rlimits. A root without CAP_SYS_RESOURCE, as inside another container,
 * can do that only for processes whose ids are its own real ones, or as the owner of their user
 * namespace. CRIU's survey of the kernel, which it keeps in /run, needs root's real id and so comes
 * first.
 */
static int let_criu_read_rlimits(struct subject *subject, struct error *err)
{
	struct criu_call survey = subject->request->call;
	struct rlimit limit;

	if (prlimit(subject->dump->init, RLIMIT_CPU, NULL, &limit) == 0)
		return 0;
	if (subject->dump->namespace_owner)
		return request_set_namespace_owner(subject->request, subject->dump->namespace_owner,
						   err);
	subject->takes_real_ids = true;
	/* A mount can be attached only once. */
	survey.stage = (struct stage){};
	survey.request.kind = CRIU__KIND__FEATURES;
	survey.request.features = &(Criu__Features)CRIU__FEATURES__INIT;
	return criu_run(&survey, err);
}

static int run_dump(const struct dump *dump, struct error *err)
{
	const struct oci_config *config = dump->plan->config;
	struct arena *arena = dump->arena;
	struct criu_options options = *dump->options;
	auto_request struct request request = {};

	/*
	 * Only CRIU can make a cgroup namespace that belongs to the user namespace. That is slow,
	 * and not needed where an `exec` joins the user namespace last.
	 */
	if (plan_user_flag(dump->plan) && dump->plan->new_namespaces & CLONE_NEWCGROUP &&
	    !dump->namespace_owner && options.cgroup_mode <= CGROUP_MODE_IGNORE)
		options.cgroup_mode = CGROUP_MODE_SOFT;
	struct manifest manifest = {
		.id = dump->id,
		.hostname = config->hostname,
		.created = arena_string(arena, timestamp_now().text),
		.profile = *dump->plan->profile,
		.looked_up = dump->looked_up,
		.relay_identity = dump->relay_identity,
		.pre_dump = options.pre_dump,
		.terminal = config->process && config->process->terminal,
		.tcp_established = options.tcp_established,
		.tcp_close = options.tcp_close,
		.external_unix_sockets = options.external_unix_sockets,
		.file_locks = options.file_locks,
		.cgroup_mode = options.cgroup_mode,
	};
	if (request_open(arena, &options, dump->plan, options.work_path ?: options.image_path,
			 DUMP_LOG_NAME, &request, err) < 0)
		return err->code;
	auto_close int root = process_open_root(dump->init, "");
	if (root < 0)
		return fail(err, root, "open the container's root");

	struct subject subject = {arena, dump, &manifest, &request, .root = root};
	int image = request.options.image_dir;
	request.call.notified = on_event;
	request.call.context = &subject;
	int result = cgroup_processes(arena, dump->cgroup, &subject.processes, err);
	result = result ?: leave_out_surroundings(&subject, err);
	result = result ?: find_obstacles(&subject, err);
	result = result ?: size_foresee(&subject, err);
	if (!options.pre_dump)
		result = result ?: tar_supply_trees(&subject, err);
	result = result ?: describe_dump(&subject, err);
	result = result ?: let_criu_read_rlimits(&subject, err);
	result = result ?: image_clear(image, err);
	if (result < 0) {
		listeners_settle(&manifest, dump->kept);
		return result;
	}

	request.call.prepare = prepare_criu;
	request.call.check = watch_size;
	result = memory_leave_out(&subject, err)
			 ?: request_run(&request,
					options.pre_dump ? CRIU__KIND__PRE_DUMP : CRIU__KIND__DUMP,
					err);
	layout_release(&subject.layout);
	if (result == 0 && !subject.is_sealed)
		result = seal(&subject, err);
	if (result < 0) {
		obstacles_mend_terminals(&subject);
		listeners_settle(&manifest, dump->kept);
	}
	/* What was written is of no use, and may be what fills the disk. */
	if (result < 0 && (!subject.is_sealed || faccessat(image, MANIFEST_NAME, F_OK, 0) < 0))
		image_clear(image, &(struct error){});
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
