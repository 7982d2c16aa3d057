#include "runtime/checkpoint/request.h"

#include <linux/capability.h>

#include "base/file.h"
#include "base/program.h"
#include "runtime/checkpoint/preload/preload.h"
#include "runtime/checkpoint/tar/tar.h"

#define LOG_WARNINGS 2
#define LOG_EVERYTHING 4

void request_close(struct request *request)
{
	for_each(fd, request->owned_fds)
		close_fd(fd);
	stage_close(&request->call.stage);
}

int request_own(struct request *request, int fd)
{
	*array_push(request->call.arena, &request->owned_fds) = fd;
	return fd;
}

static void copy_options(struct request *request, const struct criu_options *options)
{
	set_option(request, notify, true);
	set_option(request, log_level, options->verbose ? LOG_EVERYTHING : LOG_WARNINGS);
	set_option(request, empty_namespaces, CLONE_NEWNET);
	/* A lock keeps a peer's packets from resetting a saved connection, but takes tens of ms. */
	set_option(request, network_lock, CRIU__LOCK__SKIP);
	if (options->tcp_established)
		request->options.network_lock =
			program_find(request->call.arena, "iptables-restore")
				? CRIU__LOCK__IPTABLES
				: CRIU__LOCK__NFTABLES;
	/* CRIU's other modes would put the image's limits on the container's own cgroup. */
	set_option(request, cgroups,
		   options->cgroup_mode <= CGROUP_MODE_IGNORE ? CRIU__CGROUPS__IGNORE
							      : CRIU__CGROUPS__SOFT);
	set_option(request, tcp_established, options->tcp_established);
	set_option(request, tcp_skip_in_flight, options->tcp_skip_in_flight);
	set_option(request, tcp_close, options->tcp_close);
	set_option(request, external_unix_sockets, options->external_unix_sockets);
	set_option(request, file_locks, options->file_locks);
	set_option(request, link_remap, options->link_remap);
	set_option(request, auto_dedup, options->auto_dedup);
	set_option(request, lazy_pages, options->lazy_pages);
}

static int open_folder(struct request *request, const char *path, struct error *err)
{
	int made = make_directories(path, 0700);
	int dir = made < 0 ? made : open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);

	return dir < 0 ? fail(err, dir, "open the folder %s", path) : request_own(request, dir);
}

int request_open(struct arena *arena, const struct criu_options *options, const struct plan *plan,
		 const char *work_path, const char *log_name, struct request *request,
		 struct error *err)
{
	struct criu_call *call = &request->call;

	*request = (struct request){
		.call = {.arena = arena, .request = CRIU__REQUEST__INIT, .log = -1},
		.options = CRIU__OPTIONS__INIT,
	};
	int result = criu_locate(arena, options->program, &call->program, err);
	if (result < 0)
		return result;
	copy_options(request, options);
	call->keeps_trusted_attributes = plan->process.capabilities.bounding >> CAP_SYS_ADMIN & 1;
	if (!plan->profile->hardened)
		request->options.config_file =
			(char *)string_map_get(&plan->config->annotations, "org.criu.config");

	int image = open_folder(request, options->image_path, err);
	int work = image < 0 ? image : open_folder(request, work_path, err);
	if (work < 0)
		return work;
	request->options.image_dir = image;
	set_option(request, work_dir, work);
	request->options.log_name = (char *)log_name;
	call->log_path = arena_printf(arena, "%s/%s", work_path, log_name);
	call->log = open_at(work, log_name, O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW);
	if (call->log < 0)
		return fail(err, call->log, "create %s", call->log_path);
	request_own(request, call->log);
	return tar_supply(arena, &call->stage, err);
}

int request_preload(struct request *request, struct error *err)
{
	struct criu_call *call = &request->call;
	const char *library;

	if (call->preloads)
		return 0;
	call->preloads = true;
	return companion_find(call->arena, PRELOAD_LIBRARY, &library, err)
		       ?: stage_read_only(call->arena, &call->stage, library,
					  STAGE_PATH "/" PRELOAD_LIBRARY, err);
}

int request_set_namespace_owner(struct request *request, uid_t owner, struct error *err)
{
	request->call.namespace_owner = owner;
	return owner ? request_preload(request, err) : 0;
}

void request_add_pair(struct request *request, pair_list *list, const char *key, const char *value)
{
	Criu__Pair *pair = arena_new(request->call.arena, Criu__Pair);

	criu__pair__init(pair);
	pair->key = (char *)key;
	pair->value = (char *)value;
	*array_push(request->call.arena, list) = pair;
}

int request_inherit(struct request *request, const char *key, int fd, struct error *err)
{
	Criu__Inherited *inherited = arena_new(request->call.arena, Criu__Inherited);

	criu__inherited__init(inherited);
	inherited->key = (char *)key;
	/* CRIU closes each one, so no two keys can share a number. */
	inherited->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	if (inherited->fd < 0)
		return fail(err, -errno, "hand %s to CRIU", key);
	request_own(request, inherited->fd);
	*array_push(request->call.arena, &request->inherited) = inherited;
	return 0;
}

#define SET_LIST(request, name)                               \
	((request)->options.n_##name = (request)->name.count, \
	 (request)->options.name = (__typeof__((request)->options.name))(request)->name.items)

int request_run(struct request *request, Criu__Kind kind, struct error *err)
{
	SET_LIST(request, externals);
	SET_LIST(request, outside_mounts);
	SET_LIST(request, cgroup_roots);
	SET_LIST(request, joined);
	SET_LIST(request, inherited);
	request->call.request.kind = kind;
	request->call.request.options = &request->options;
	return criu_run(&request->call, err);
}
