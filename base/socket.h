/* Unix sockets, and descriptors sent over them. Failures are negative errnos. */
#pragma once

#include <stddef.h>

#define MAX_SENT_FDS 32

struct fd_list {
	int fds[MAX_SENT_FDS];
	size_t count;
};

void fd_list_close(struct fd_list *list);
#define auto_fd_list __attribute__((cleanup(fd_list_close)))

/* `path` may be longer than a socket address. `type` is SOCK_STREAM or the like. */
int unix_connect(const char *path, int type);
int unix_listen(const char *path, int type);

/* Sends all of `bytes`, with the descriptors on the first. Never raises SIGPIPE. */
int send_with_fds(int socket, const void *bytes, size_t size, const int *fds, size_t count);

/* One byte with one descriptor. -EAGAIN in place of a wait, whatever the socket's flags. */
int send_fd_at_once(int socket, int fd);

/* One read. Returns its size, 0 at the end, or -EMSGSIZE if anything was cut off. */
int receive_with_fds(int socket, void *bytes, size_t size, struct fd_list *received);
