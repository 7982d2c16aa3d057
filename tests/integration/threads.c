/*
 * threads ROOT PROFILE BUNDLE: takes containers through their lives from several threads at once,
 * as a server would, while another thread keeps the locks of libc busy.
 */
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/network.h"

#define THREADS 4
#define ROUNDS 6

static const char *root, *profile, *bundle;

static int dawdle(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)object, (void)size, (void)context;
	return usleep(100) + 1;
}

static void *hold_locks(void *unused)
{
	for (;;) {
		dl_iterate_phdr(dawdle, NULL);
		for (int i = 0; i < 200; i++) {
			void *volatile block = malloc(100000);
			free(block);
		}
	}
	return unused;
}

static int expect_status(int pidfd, int wanted, struct error *err)
{
	int status = process_reap(pidfd);

	return status == wanted ? 0 : refuse(err, "status %d in place of %d", status, wanted);
}

static int run_beside(struct container *container, const struct launch_io *io, struct error *err)
{
	auto_process struct launched_process launched = NO_PROCESS;
	struct oci_process process = *container->config->process;

	process.args = (string_list){(const char *[]){"sh", "-c", "exit $(($(id -u) / 100))"}, 3};
	return container_exec(container, &(struct exec_request){&process}, io, &launched, err)
		       ?: expect_status(launched.pidfd, (int)process.user.uid / 100, err);
}

static int live_once(int round, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_container struct container container = NO_CONTAINER;
	auto_process struct launched_process init = NO_PROCESS;
	const struct launch_io io = {{0, 1, 2}};
	struct prepared_container prepared;
	const struct create_request request = {
		root, arena_printf(&arena, "t%d-%d", gettid(), round), bundle,
		.profile = arena_new(&arena, struct profile)};

	if (profile_load(&arena, profile, request.profile, err) < 0 ||
	    container_prepare(&arena, &request, &prepared, err) < 0 ||
	    container_create(&arena, &prepared, &io, &container, &init, err) < 0 ||
	    container_start(&container, err) < 0 ||
	    container_lock(&container, LOCK_EXCLUSIVE, err) < 0 ||
	    container_pause(&container, PAUSE_BY_FREEZING, NULL, err) < 0 ||
	    container_resume(&container, NULL, err) < 0 || run_beside(&container, &io, err) < 0 ||
	    container_kill(&container, SIGKILL, false, err) < 0 ||
	    expect_status(init.pidfd, 128 + SIGKILL, err) < 0)
		return err->code;
	return container_destroy(&container, err);
}

/* A thread has a network namespace of its own, which /proc/self does not show. */
static int make_network(struct error *err)
{
	auto_close int made = network_make_namespace((struct network_setup){}, err);
	struct stat its, ours;

	if (made < 0)
		return made;
	if (fstat(made, &its) < 0 || stat("/proc/self/ns/net", &ours) < 0 ||
	    its.st_ino == ours.st_ino)
		return refuse(err, "the new network is the host's");
	return 0;
}

static void *serve(void *context)
{
	struct error *err = context;

	for (int round = 0; round < ROUNDS; round++)
		if (live_once(round, err) < 0 || make_network(err) < 0)
			return err;
	return NULL;
}

int main(int argc, char **argv)
{
	static struct error errors[THREADS];
	pthread_t threads[THREADS], other;
	int failures = 0;

	if (argc != 4)
		return 2;
	root = argv[1], profile = argv[2], bundle = argv[3];
	pthread_create(&other, NULL, hold_locks, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, serve, &errors[i]);
	for (int i = 0; i < THREADS; i++) {
		void *failure;
		pthread_join(threads[i], &failure);
		if (failure)
			failures += fprintf(stderr, "%s\n", errors[i].message) > 0;
	}
	_exit(failures);
}
