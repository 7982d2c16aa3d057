#include "sandbox/pool/image.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/program.h"
#include "runtime/checkpoint/criu.h"
#include "sandbox/session/interpreter.h"
#include "sandbox/snapshot/snapshot.h"
#include "sandbox/storage/disk.h"

#define IMAGE_FILE "image.json"
#define READY_WITHIN_MS 60000
#define LOOK_EVERY_MS 10
#define PIPE_BYTES 65536
#define QUOTED_BYTES 300

#define FIELD(...) SCHEMA_FIELD(struct pool_image, __VA_ARGS__)
STRUCT_SCHEMA(image_schema, struct pool_image) = {
	FIELD(version, "version", schema_u32, SCHEMA_REQUIRED),
	FIELD(generation, "generation", schema_string, SCHEMA_REQUIRED),
	FIELD(stamp, "stamp", schema_string, SCHEMA_REQUIRED),
	FIELD(blueprint, "blueprint", blueprint_schema, SCHEMA_REQUIRED),
	{},
};

/* The container that is warmed up. While that lasts, it is an ordinary one of the state root. */
struct warming {
	const struct pool *pool;
	int store;
	const struct pool_definition *definition;
	struct pool_options *options;
	struct create_request create;
	struct session session;
	/* A bundle's output and errors, and unless -1 the pipes through which they come. */
	int logs[2], pipes[2];
};

static const char *describe_program(struct arena *arena, const char *path)
{
	struct stat about = {};

	if (path)
		stat(path, &about);
	return arena_printf(arena, "%jd@%jd.%ld", (intmax_t)about.st_size,
			    (intmax_t)about.st_mtim.tv_sec, about.st_mtim.tv_nsec);
}

/* A reboot covers another kernel, and a monotonic clock that has started again. */
static const char *present_stamp(struct arena *arena, const struct pool_definition *definition)
{
	const char *criu = NULL, *init = NULL;
	struct error ignored;
	char boot[BOOT_ID_SIZE] = "";

	read_boot_id(boot);
	criu_locate(arena, definition->criu, &criu, &ignored);
	companion_find(arena, INIT_NAME, &init, &ignored);
	return arena_printf(arena, "boot %s, criu %s, init %s", boot, describe_program(arena, criu),
			    describe_program(arena, init));
}

int pool_image_read(const struct pool *pool, int store, const struct pool_definition *definition,
		    struct pool_image *image, struct error *err)
{
	*image = (struct pool_image){};
	if (schema_read_file(pool->arena, store, IMAGE_FILE, &image_schema, image, err) < 0)
		return err->code;
	if (image->version != POOL_VERSION ||
	    !text_is(image->stamp, present_stamp(pool->arena, definition)))
		return fail_saying(err, -ESTALE, "the image of pool %s is stale", pool->name);
	return 0;
}

static int warm_session(struct warming *warming, struct error *err)
{
	struct arena *arena = warming->pool->arena;
	const struct session_options *options = &warming->options->session;
	const struct sandbox_request request = {warming->create, warming->definition->profile,
						&options->sandbox,
						.progress = warming->pool->terminal};

	/* The pool warms up from it again after each reboot. */
	if (options->snapshot &&
	    snapshot_pin(arena, options->snapshot, pool_store_path(warming->pool, NULL), err) < 0)
		return err->code;
	return session_start(arena, &request, options, warming->definition->criu, true,
			     &warming->session, err)
		       ?: session_tidy(&warming->session, err);
}

static int fail_unready(const struct warming *warming, const char *what, struct error *err)
{
	int log = warming->logs[1];
	char end[QUOTED_BYTES] = "", line[2 * QUOTED_BYTES];
	off_t size = lseek(log, 0, SEEK_END);
	ssize_t count = pread(log, end, sizeof(end) - 1, MAX(0, size - (off_t)sizeof(end) + 1));

	if (count > 0 && end[count - 1] == '\n')
		end[count - 1] = '\0';
	return refuse(err, "the container %s before %s existed%s%s", what, warming->options->ready,
		      *end ? "; its last errors: " : "", text_printable(line, sizeof(line), end));
}

static void empty_pipes(const struct warming *warming)
{
	char bytes[PIPE_BYTES];

	for (int i = 0; i < 2 && warming->pipes[i] >= 0; i++) {
		ssize_t count = read(warming->pipes[i], bytes, sizeof(bytes));
		if (count > 0)
			write_all(warming->logs[i], bytes, count);
	}
}

static int await_ready(struct warming *warming, int init, struct error *err)
{
	const optional_u64 timeout = warming->options->session.sandbox.timeout;
	uint64_t within = timeout.set ? timeout.value ?: INT64_MAX / 2 : READY_WITHIN_MS;
	int64_t deadline = clock_now_ms() + (int64_t)MIN(within, INT64_MAX / 2);
	auto_close int root = container_open_path(&warming->session.container, "/", err);

	do {
		empty_pipes(warming);
		auto_close int found = open_in_root(root, warming->options->ready, O_PATH);
		if (found >= 0)
			return 0;
		if (clock_now_ms() >= deadline)
			return fail_unready(warming, "ran out of time (--timeout)", err);
	} while (wait_readable(init, clock_now_ms() + LOOK_EVERY_MS) == -ETIMEDOUT);
	empty_pipes(warming);
	return fail_unready(warming, "ended", err);
}

/* Any user of the container may open /dev/stdout; the store itself is root's alone. */
static int open_log(int store, const char *name)
{
	auto_close int log = open_at(store, name, O_RDWR | O_CREAT | O_TRUNC | O_APPEND);

	return log < 0 ? log : or_errno(fchmod(log, 0666)) ?: take_fd(&log);
}

/* A tier's own kernel goes on taking a stream for what it was, and a member's are FIFOs. */
static int open_streams(struct warming *warming, struct fd_list *streams, struct error *err)
{
	static const char *const names[] = {"warm-up.stdout", "warm-up.stderr"};
	bool has_pipes = tiers[warming->create.profile->isolation]->has_own_kernel;
	int result = streams->fds[streams->count++] = open_at(AT_FDCWD, "/dev/null", O_RDONLY);

	for (int i = 0; i < 2 && result >= 0; i++) {
		int ends[2] = {-1, -1};
		result = warming->logs[i] = open_log(warming->store, names[i]);
		if (result >= 0 && has_pipes)
			result = or_errno(pipe2(ends, O_CLOEXEC)
						  ?: fcntl(ends[0], F_SETFL, O_NONBLOCK));
		else if (result >= 0)
			result = ends[1] = or_errno(fcntl(warming->logs[i], F_DUPFD_CLOEXEC, 3));
		warming->pipes[i] = ends[0];
		streams->fds[streams->count++] = ends[1];
	}
	return result < 0 ? fail(err, result, "open the container's streams") : 0;
}

static int warm_bundle(struct warming *warming, struct error *err)
{
	struct arena *arena = warming->pool->arena;
	struct prepared_container *prepared = arena_new(arena, struct prepared_container);
	struct container *container = &warming->session.container;
	auto_process struct launched_process init = NO_PROCESS;
	auto_fd_list struct fd_list streams = {};

	warming->create.bundle = warming->options->bundle;
	warming->create.profile = arena_new(arena, struct profile);
	if (profile_load(arena, warming->definition->profile, warming->create.profile, err) < 0 ||
	    container_prepare(arena, &warming->create, prepared, err) < 0 ||
	    clone_check_separable(prepared->config, err) < 0)
		return err->code;
	if (!prepared->config->process || prepared->config->process->terminal)
		return refuse(
			err,
			"a pool needs a process with no terminal; set process.terminal to false");
	if (open_streams(warming, &streams, err) < 0)
		return err->code;
	const struct launch_io io = {{streams.fds[0], streams.fds[1], streams.fds[2]}};
	return container_create(arena, prepared, &io, container, &init, err)
		       ?: container_start(container, err) ?: await_ready(warming, init.pidfd, err);
}

/* Its processes have ended, so the files are as the image has them. */
static int keep_disk(const struct pool *pool, const struct oci_config *config, struct error *err)
{
	const char *disk = disk_of(pool->arena, config), *copy = pool_store_path(pool, POOL_DISK);

	if (leases_return(&(string_list){&copy, 1}, err) < 0)
		return err->code;
	return disk ? disk_copy(pool->arena, disk, copy,
				arena_printf(pool->arena, "pool %s", pool->name), false, err)
		    : 0;
}

static int dump(struct warming *warming, struct error *err)
{
	const struct pool *pool = warming->pool;
	struct container *container = &warming->session.container;
	/* As in a fork: a Jupyter kernel may be reached over TCP. */
	bool keeps_own_connections = warming->session.settings.kernel != NULL;
	const struct criu_options options = {warming->definition->criu,
					     pool_store_path(pool, POOL_IMAGE),
					     .file_locks = true,
					     .link_remap = true,
					     .tcp_close = keeps_own_connections,
					     .lossless = keeps_own_connections};
	struct pool_image image = {POOL_VERSION, warming->create.id,
				   present_stamp(pool->arena, warming->definition)};

	pool_report(pool, "writing the image");
	unlinkat(warming->store, IMAGE_FILE, 0);
	if (container_lock(container, LOCK_EXCLUSIVE, err) < 0 ||
	    container_checkpoint(container, &options, err) < 0 ||
	    blueprint_take(container, warming->options->bundle ? NULL : &warming->session.settings,
			   &image.blueprint, err) < 0 ||
	    (image.blueprint.session && keep_disk(pool, container->config, err) < 0))
		return err->code;
	int result = json_write_file(schema_encode(pool->arena, &image_schema, &image),
				     warming->store, IMAGE_FILE);
	return result < 0 ? fail(err, result, "store the image") : 0;
}

int pool_image_build(const struct pool *pool, int store, const struct pool_definition *definition,
		     struct error *err)
{
	struct warming warming = {
		pool,
		store,
		definition,
		.create = {pool->root, sandbox_new_id(pool->arena, pool->name),
			   .systemd_cgroup = definition->systemd_cgroup},
		.session = NO_SESSION,
		.logs = {-1, -1},
		.pipes = {-1, -1},
	};

	/* If the directory is gone, a relative path must not come to mean something else. */
	if ((chdir(definition->directory) < 0 && fchdir(store) < 0) ||
	    setenv("PATH", definition->search_path, true) < 0)
		return fail(err, -errno, "enter %s", definition->directory);
	pool_report(pool, "warming up");
	auto_dismiss int guard = sandbox_guard(pool->root, warming.create.id, err);
	if (guard < 0)
		return guard;
	int result = pool->parse(pool->arena, &definition->words, &warming.options, err)
			     ?: (warming.options->bundle ? warm_bundle : warm_session)(&warming, err)
			     ?: dump(&warming, err);
	if (warming.session.container.dir >= 0)
		container_abandon(&warming.session.container);
	for (int i = 0; i < 2; i++) {
		close_fd(&warming.logs[i]);
		close_fd(&warming.pipes[i]);
	}
	return result;
}
