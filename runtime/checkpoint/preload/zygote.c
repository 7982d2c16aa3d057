/*
 * The zygote: a CRIU that never gets to its main(). It holds an image's regions, and each restore
 * is a fork of it. What is restored becomes its child, so it knows when the last copy has ended.
 */
#include <linux/keyctl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/title.h"
#include "runtime/checkpoint/memory/zygote_protocol.h"
#include "runtime/checkpoint/preload/parts.h"

/* With no copy left, it waits this long for the original's next fork. */
#define LINGER_MS 10000
#define MAX_CLIENTS 1024
#define NAMESPACES (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

enum {
	LISTENER,
	CHILDREN,
	ORIGINAL,
	FIRST_CLIENT
};

static struct pollfd watched[FIRST_CLIENT + MAX_CLIENTS];
/* The child that each client waits for, or 0. */
static pid_t awaited[FIRST_CLIENT + MAX_CLIENTS];
static size_t watched_count = FIRST_CLIENT;
/* The environment of a fork points into it. */
static struct zygote_request request;

/* Each gets the number that it has there. `model` and `client` move out of the way. */
static int take_descriptors(int *model, int *client)
{
	int highest = STDERR_FILENO;

	for (uint32_t i = 0; i < request.fd_count; i++)
		highest = MAX(highest, request.fds[i]);
	*model = fcntl(*model, F_DUPFD, highest + 1);
	*client = fcntl(*client, F_DUPFD, highest + 1);
	int result = or_errno(MIN(*model, *client)) < 0
			     ? -errno
			     : process_close_others(0, (int[]){*model, *client}, 2);

	for (uint32_t i = 0; i < request.fd_count && result >= 0; i++) {
		auto_close int fd = process_take_fd(*model, request.fds[i]);
		result = fd < 0			? fd
			 : fd == request.fds[i] ? or_errno(fcntl(take_fd(&fd), F_SETFD, 0))
						: or_errno(dup2(fd, request.fds[i]));
	}
	return MIN(result, 0);
}

/* All that CRIU would have inherited, had `model` executed it. */
static int take_over(const struct fd_list *sent, int *client, char **argv)
{
	static char channel[16];
	const char *keyring = request.strings;
	auto_close int model = sent->fds[1];

	for (size_t i = 2 + request.has_v2_cgroup; i < sent->count; i++)
		if (write_all(sent->fds[i], "0", 1) < 0)
			return or_errno(-1);
	if (setsid() < 0 || setns(model, NAMESPACES) < 0 ||
	    (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, keyring) < 0 && errno != ENOSYS))
		return or_errno(-1);
	for (char *entry = strchr(keyring, '\0') + 1; *entry; entry += strlen(entry) + 1)
		putenv(entry);
	snprintf(channel, sizeof(channel), "%d", request.channel);
	argv[2] = channel;
	title_set("criu");
	process_reset_signals();
	return take_descriptors(&model, client);
}

static void answer(int client, int code, int pidfd)
{
	const struct zygote_answer message = {code, getpid()};

	send_with_fds(client, &message, sizeof(message), &pidfd, pidfd >= 0);
}

/* Returns the table in the fork, and NULL in the zygote. */
static struct memory_table *hear(struct pollfd *client, char **argv)
{
	auto_fd_list struct fd_list sent = {};
	int size = receive_with_fds(client->fd, &request, sizeof(request), &sent);
	auto_table struct memory_table *table = sent.count >= 2 ? table_map(sent.fds[0]) : NULL;
	auto_close int pidfd = -1;

	if (size > 0 && request.verb == ZYGOTE_WAIT) {
		awaited[client - watched] = request.pid;
		answer(client->fd, 0, -1);
		return NULL;
	}
	if (size <= 0 || !table) {
		close_fd(&client->fd);
		return NULL;
	}
	int result = request.verb == ZYGOTE_LOAD ? windows_load(table, sent.fds[1])
						 : windows_find(table);
	if (result < 0 || request.verb == ZYGOTE_LOAD) {
		answer(client->fd, result, -1);
		return NULL;
	}
	pid_t pid = process_clone(0, request.has_v2_cgroup ? sent.fds[2] : -1, &pidfd);
	if (pid < 0)
		answer(client->fd, pid, -1);
	if (pid != 0)
		return NULL;

	result = take_over(&sent, &client->fd, argv);
	sent.count = 0;
	pidfd = result < 0 ? result : process_open_pid(getpid());
	answer(client->fd, MIN(pidfd, 0), pidfd);
	if (pidfd < 0)
		_exit(1);
	close(client->fd);
	struct memory_table *taken = table;
	table = NULL;
	return taken;
}

/* Returns whether any is left. */
static bool reap_children(void)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	while (read(watched[CHILDREN].fd, &info, sizeof(info)) > 0)
		continue;
	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
		for (size_t i = FIRST_CLIENT; i < watched_count; i++)
			if (awaited[i] == pid)
				answer(watched[i].fd, process_shell_status(status), -1);
	return pid == 0;
}

/* Whoever has connected meanwhile sees the end of that, and starts another. */
static _Noreturn void end(void)
{
	struct sockaddr_un address = {};

	getsockname(watched[LISTENER].fd, (struct sockaddr *)&address,
		    &(socklen_t){sizeof(address) - 1});
	unlink(address.sun_path);
	_exit(0);
}

/* Returns how long to wait for something to do. */
static int patience(void)
{
	/* While it holds a page too, a copy's write makes a new one, which counts for that copy. */
	if (reap_children() || watched_count > FIRST_CLIENT)
		return -1;
	return watched[ORIGINAL].fd < 0 ? 0 : LINGER_MS;
}

struct memory_table *zygote_serve(int listener, int original, char **argv)
{
	sigset_t children;

	title_prepare(argv);
	title_set(ZYGOTE_NAME);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_SETMASK, &children, NULL);
	watched[LISTENER] = (struct pollfd){listener};
	watched[CHILDREN] = (struct pollfd){signalfd(-1, &children, SFD_NONBLOCK), POLLIN};
	watched[ORIGINAL] = (struct pollfd){original, POLLIN};
	for (;;) {
		watched[LISTENER].events = watched_count < FIRST_CLIENT + MAX_CLIENTS ? POLLIN : 0;
		if (poll(watched, watched_count, patience()) == 0)
			end();
		if (watched[ORIGINAL].revents)
			close_fd(&watched[ORIGINAL].fd);
		for (size_t i = watched_count; i-- > FIRST_CLIENT;) {
			struct memory_table *table =
				watched[i].revents ? hear(&watched[i], argv) : NULL;
			if (table)
				return table;
			if (watched[i].fd >= 0)
				continue;
			watched[i] = watched[--watched_count];
			awaited[i] = awaited[watched_count];
			awaited[watched_count] = 0;
		}
		int client = watched[LISTENER].revents ? accept(listener, NULL, NULL) : -1;
		if (client >= 0)
			watched[watched_count++] = (struct pollfd){client, POLLIN};
	}
}
