/* Sockets that would come back under another name, or without what they have queued. */
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/path.h"
#include "runtime/checkpoint/obstacles/internet.h"

/* Opens the file of a Unix socket. linux/un.h, which has it, clashes with sys/un.h. */
#define SIOCUNIXFILE SIOCPROTOPRIVATE

struct search {
	struct subject *subject;
	struct internet_sockets internet;
};

static bool is_in_volume(const struct subject *subject, int file)
{
	struct statx status = {};

	statx(file, "", AT_EMPTY_PATH, STATX_MNT_ID, &status);
	const struct subject_mount *mount = subject_mount(subject, status.stx_mnt_id);
	return mount && mount->origin == ORIGIN_VOLUME;
}

/* CRIU binds it again to the name that it was bound to, wherever its file has gone since. */
static int check_unix_name(struct subject *subject, int socket, struct error *err)
{
	struct {
		struct sockaddr_un address;
		char end;
	} bound = {};
	const char *name = bound.address.sun_path;
	struct stat own, found;

	getsockname(socket, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound.address)});
	if (!*name)
		return 0;
	auto_close int file = ioctl(socket, SIOCUNIXFILE);
	if (file < 0 || fstat(file, &own) < 0)
		return fail(err, -errno, "find the file of the socket %s", name);
	if (subject->dump->kept && is_in_volume(subject, file))
		return refuse(
			err,
			"the socket %s is in a volume, where others could call it or take its name meanwhile",
			name);
	/* CRIU itself refuses a relative name that no longer fits. */
	bool is_absolute = name[0] == '/';
	auto_close int there =
		is_absolute ? open_in_root(subject->root, name, O_PATH | O_NOFOLLOW) : -ENOENT;
	if (own.st_nlink == 0 && (there >= 0 || there == -ENOENT))
		return 0;
	if (is_absolute && (fstat(there, &found) < 0 || !is_same_file(&found, &own)))
		return refuse(err, "the socket that was bound as %s no longer has that name", name);
	if (own.st_nlink > 1)
		return would_lose(subject, err, "the socket %s would lose its other names", name);
	return 0;
}

static bool is_connected(int socket)
{
	struct sockaddr_storage peer;

	return getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0;
}

static bool has_unread(int socket)
{
	struct pollfd state = {socket, POLLIN | POLLRDHUP};

	return poll(&state, 1, 0) > 0 && (state.revents & (POLLIN | POLLRDHUP)) == POLLIN;
}

static int check_socket(void *context, const struct open_file *file, struct error *err)
{
	struct search *search = context;
	struct subject *subject = search->subject;

	if (!S_ISSOCK(file->status.stx_mode))
		return 0;
	auto_close int socket = open_file_copy(file);
	if (socket < 0)
		return fail(err, socket, "look at a socket of process %d", file->pid);
	int family = socket_option(socket, SOL_SOCKET, SO_DOMAIN);
	int type = socket_option(socket, SOL_SOCKET, SO_TYPE);
	bool has_datagrams = type != SOCK_STREAM && type != SOCK_SEQPACKET;

	/* Only between two Unix sockets do they come back, and as if from their peer. */
	if (has_datagrams && has_unread(socket) && !(family == AF_UNIX && is_connected(socket)) &&
	    would_lose(subject, err, "%s has a datagram to read, which a restore drops",
		       process_describe(subject->arena, file->pid)) < 0)
		return err->code;
	if (family == AF_INET || family == AF_INET6)
		internet_note(subject->arena, &search->internet, socket);
	/* An accepted connection only shows its listener's name. */
	if (family == AF_UNIX && (has_datagrams || !is_connected(socket)))
		return check_unix_name(subject, socket, err);
	return 0;
}

int obstacles_in_sockets(struct subject *subject, struct error *err)
{
	struct search search = {subject};

	return open_files_visit(subject->arena, &subject->processes, check_socket, &search, err)
		       ?: internet_check(subject, &search.internet, err);
}
