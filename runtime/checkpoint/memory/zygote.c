#include "runtime/checkpoint/memory/zygote.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/detach.h"
#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/checkpoint/preload/preload.h"
#include "runtime/linux/attributes.h"

#define SOCKETS "/run/runcage-zygotes"
#define ANSWER_WITHIN_MS 10000
/* What a slow disk reads in a millisecond. */
#define BYTES_PER_MS (10 << 10)

bool zygote_can_serve(const struct plan *plan)
{
	return plan->keyring && !plan->config->os.intel_rdt;
}

/* Another build of either program, or a caller with other pids or clocks, gets its own. */
static const char *socket_path(struct arena *arena, const char *name, const char *criu,
			       const char *library)
{
	const char *const paths[] = {criu, library, "/proc/self/ns/pid", "/proc/self/ns/time"};

	for_each_in_array(path, paths) {
		struct stat status = {};
		stat(*path, &status);
		name = arena_printf(arena, "%s %ju %ju %jd", name, (uintmax_t)status.st_dev,
				    (uintmax_t)status.st_ino,
				    status.st_size ? (intmax_t)status.st_mtime : 0);
	}
	return arena_printf(arena, SOCKETS "/%016" PRIx64, text_hash(name, strlen(name)));
}

/* Its memory is no caller's to pay for. Its forks inherit the policies, which copies have alike. */
static _Noreturn void become_zygote(struct arena *arena, const struct zygote_order *order,
				    const char *criu, const char *library, int listener)
{
	/* By descriptor, since the loader would split a path at a space. */
	const int kept[] = {listener, open_at(AT_FDCWD, library, O_RDONLY), order->original};
	char *const environment[] = {
		arena_printf(arena, "LD_PRELOAD=/proc/self/fd/%d", kept[1]),
		arena_printf(arena, ZYGOTE_VARIABLE "=%d %d", listener, order->original),
		/* Not yet with TAR_FOLDER, which anybody can make outside the stage. */
		arena_printf(arena, "PATH=%s", program_search_path(arena)), NULL};
	struct error ignored;

	cgroup_move_outside(order->cgroup);
	process_raise_file_limit();
	umask(0077);
	if (detach_let_go(kept, COUNT_OF(kept)) < 0 || attributes_set_cpus(NULL, &ignored) < 0 ||
	    attributes_set_policies(order->plan, &ignored) < 0)
		_exit(1);
	for_each_in_array(fd, kept)
		fcntl(*fd, F_SETFD, 0);
	execve(criu, (char *[]){ZYGOTE_NAME, "swrk", "-1", NULL}, environment);
	_exit(1);
}

/* One that is killed leaves its socket. Needs the folder's lock. */
static void sweep_sockets(struct arena *arena, int folder)
{
	auto_closedir DIR *listing = open_listing(folder, ".");

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		auto_close int zygote =
			unix_connect(arena_printf(arena, SOCKETS "/%s", entry->d_name),
				     SOCK_SEQPACKET | SOCK_NONBLOCK);
		if (zygote == -ECONNREFUSED)
			unlinkat(folder, entry->d_name, 0);
	}
}

int zygote_open(struct arena *arena, const struct zygote_order *order, struct error *err)
{
	const char *criu, *library;

	if (criu_locate(arena, order->criu, &criu, err) < 0 ||
	    companion_find(arena, PRELOAD_LIBRARY, &library, err) < 0)
		return err->code;
	const char *path = socket_path(arena, order->name, criu, library);
	auto_close int zygote = unix_connect(path, SOCK_SEQPACKET);
	if (zygote >= 0)
		return take_fd(&zygote);

	/* Of several that come at once, one starts it. */
	int result = make_directories(SOCKETS, 0700);
	auto_close int folder = result < 0 ? result : open_at(AT_FDCWD, SOCKETS, O_RDONLY);
	result = folder < 0 ? folder
			    : lock_until(folder, LOCK_EX, clock_now_ms() + ANSWER_WITHIN_MS);
	if (result < 0)
		return fail(err, result, "lock " SOCKETS);
	auto_close int listener = -1;
	if ((zygote = unix_connect(path, SOCK_SEQPACKET)) < 0) {
		sweep_sockets(arena, folder);
		listener = unix_listen(path, SOCK_SEQPACKET);
		zygote = listener < 0 ? listener : unix_connect(path, SOCK_SEQPACKET);
	}
	flock(folder, LOCK_UN);
	if (zygote < 0 || listener < 0)
		return zygote < 0 ? fail(err, zygote, "connect to %s", path) : take_fd(&zygote);

	auto_close int outside = cgroup_open_outside(order->cgroup);
	result = detach_fork(ZYGOTE_NAME, outside);
	if (result == 0)
		become_zygote(arena, order, criu, library, listener);
	return result < 0 ? fail(err, result, "start the zygote") : take_fd(&zygote);
}

/* Another's load of the same image may come first. */
static int ask(int zygote, const struct layout *layout, const struct zygote_request *request,
	       size_t strings_size, struct fd_list *fds, pid_t *pid)
{
	int64_t deadline =
		clock_now_ms() + ANSWER_WITHIN_MS + (int64_t)layout->bytes / BYTES_PER_MS;
	struct zygote_answer answer;
	int result = send_with_fds(zygote, request,
				   offsetof(struct zygote_request, strings) + strings_size,
				   fds->fds, fds->count);

	fds->count = 0;
	result = result ?: wait_readable(zygote, deadline);
	result = result ?: receive_with_fds(zygote, &answer, sizeof(answer), fds);
	if (result != sizeof(answer))
		return result ?: -EPIPE;
	*pid = answer.pid;
	return answer.code;
}

/* -ESTALE is from one that has taken the place of the one that had the memory. */
static int fail_asking(int code, const char *what, struct error *err)
{
	if (code == -EPIPE || code == -ECONNRESET || code == -ESTALE || code == -ECHILD)
		return fail_saying(err, -ECHILD, "the zygote has ended");
	return fail(err, code, "%s", what);
}

int zygote_load(int zygote, const struct layout *layout, int image, struct error *err)
{
	struct fd_list fds = {{layout->fd, image}, 2};
	int result =
		ask(zygote, layout, &(struct zygote_request){ZYGOTE_LOAD}, 0, &fds, &(pid_t){0});

	return result < 0 ? fail_asking(result, "load the memory into the zygote", err) : 0;
}

int zygote_await(int zygote, pid_t init, struct error *err)
{
	const struct zygote_request request = {ZYGOTE_WAIT, .pid = init};
	int result = ask(zygote, &(struct layout){}, &request, 0, &(struct fd_list){}, &(pid_t){0});

	return result < 0 ? fail_asking(result, "have the zygote wait for the init", err) : 0;
}

int zygote_read_exit(int zygote)
{
	struct zygote_answer answer;

	return recv(zygote, &answer, sizeof(answer), MSG_DONTWAIT) == sizeof(answer) ? answer.code
										     : -ECHILD;
}

int zygote_fork(int zygote, const struct layout *layout, const struct zygote_model *model,
		pid_t *pid, struct error *err)
{
	struct zygote_request request = {ZYGOTE_FORK, model->v2_cgroup >= 0, model->fds->count,
					 .channel = model->channel};
	struct fd_list fds = {{layout->fd, model->pidfd, model->v2_cgroup},
			      2 + request.has_v2_cgroup};
	auto_buffer struct buffer strings = {};

	buffer_add(&strings, model->keyring, strlen(model->keyring) + 1);
	for_each(entry, *model->environment)
		buffer_add(&strings, *entry, strlen(*entry) + 1);
	if (strings.size >= sizeof(request.strings) || request.fd_count > COUNT_OF(request.fds) ||
	    fds.count + model->tasks->count > MAX_SENT_FDS)
		return fail(err, -E2BIG, "describe CRIU to the zygote");
	memcpy(request.strings, strings.bytes, strings.size);
	memcpy(request.fds, model->fds->items, request.fd_count * sizeof(int));
	for (size_t i = 0; i < model->tasks->count; i++)
		fds.fds[fds.count++] = model->tasks->fds[i];

	int result = ask(zygote, layout, &request, strings.size + 1, &fds, pid);
	if (result == 0 && fds.count == 1)
		return fds.fds[0];
	fd_list_close(&fds);
	return fail_asking(result, "have the zygote start CRIU", err);
}
