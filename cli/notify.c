/* Tells the caller's service manager when the workload is ready. */
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/creation.h"

#define BARRIER_TIMEOUT_MS 5000

bool notify_is_wanted(void)
{
	return !text_is_empty(getenv("NOTIFY_SOCKET"));
}

int notify_relay_open(const struct container *container, struct notify_relay *relay,
		      struct error *err)
{
	if (!notify_is_wanted() || faccessat(container->dir, NOTIFY_FOLDER, F_OK, 0) < 0 ||
	    faccessat(container->dir, NOTIFY_PATH, F_OK, 0) == 0)
		return 0;
	const char *path = arena_printf(container->arena, "%s/%s/" NOTIFY_PATH, container->root,
					container->id);

	relay->main_pid = container->record.init.pid;
	relay->socket = unix_listen(path, SOCK_DGRAM | SOCK_NONBLOCK);
	int result = relay->socket < 0 ? relay->socket : or_errno(chmod(path, 0777));
	return result < 0 ? fail(err, result, "make the notification socket %s", path) : 0;
}

static int connect_to_manager(const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strlen(name);

	if (name[0] != '@')
		return unix_connect(name, SOCK_DGRAM);
	if (length > sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path + 1, name + 1, length - 1);
	auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address,
			      offsetof(struct sockaddr_un, sun_path) + length) < 0)
		return or_errno(-1);
	return take_fd(&fd);
}

static void tell_manager(const struct notify_relay *relay)
{
	auto_close int manager = connect_to_manager(getenv("NOTIFY_SOCKET") ?: "");
	char message[48];
	int length = snprintf(message, sizeof(message), "READY=1\nMAINPID=%d\n", relay->main_pid);
	int result = manager < 0 ? manager : send_with_fds(manager, message, length, NULL, 0);

	if (result < 0)
		warning("pass readiness on to NOTIFY_SOCKET: %s", strerror(-result));
	if (result < 0 || relay->main_pid == getpid())
		return;

	/* systemd finds the unit by the sender's pid, so we must live until it has read that. */
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	auto_close int closed_when_read = ends[0];
	result = send_with_fds(manager, "BARRIER=1", strlen("BARRIER=1"), &ends[1], 1);
	close(ends[1]);
	if (result == 0)
		wait_readable(closed_when_read, clock_now_ms() + BARRIER_TIMEOUT_MS);
}

void notify_relay_forward(void *context)
{
	struct notify_relay *relay = context;
	char message[4096];
	ssize_t size = recv(relay->socket, message, sizeof(message) - 1, 0);

	message[size > 0 ? size : 0] = '\0';
	for (char *rest = message, *line; !relay->ready && (line = strsep(&rest, "\n"));) {
		relay->ready = text_is(line, "READY=1");
		if (relay->ready)
			tell_manager(relay);
	}
}

void notify_relay_wait(struct notify_relay *relay, const struct process_identity *init)
{
	if (relay->socket < 0)
		return;
	auto_close int pidfd = process_open(init);
	struct pollfd watched[] = {{relay->socket, POLLIN}, {pidfd, POLLIN}};

	while (!relay->ready && poll(watched, COUNT_OF(watched), pidfd < 0 ? 0 : -1) > 0 &&
	       watched[0].revents)
		notify_relay_forward(relay);
}
