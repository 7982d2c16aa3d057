#include "sandbox/port/bridge.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"

#define PIPE_SIZE (1 << 20)
/* For passing on what an end sent before its reset, such as a server's reason for it. */
#define LAST_WORDS_MS 2000

/* A pipe is mostly emptied as soon as it is filled, so a process's bridges take turns with one. */
static int spare_pipe[2] = {-1, -1};
static size_t bridge_count;

static void close_pipe(int pipe[2])
{
	close_fd(&pipe[0]);
	close_fd(&pipe[1]);
}

static void move_pipe(int to[2], int from[2])
{
	close_pipe(to);
	to[0] = take_fd(&from[0]);
	to[1] = take_fd(&from[1]);
}

static int borrow_pipe(int pipe[2])
{
	move_pipe(pipe, spare_pipe);
	if (pipe[0] >= 0)
		return 0;
	if (pipe2(pipe, O_NONBLOCK | O_CLOEXEC) < 0)
		return or_errno(-1);
	/* Only for speed. */
	fcntl(pipe[0], F_SETPIPE_SZ, PIPE_SIZE);
	return 0;
}

void socket_reset_on_close(int socket, bool resets)
{
	setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){resets}, sizeof(struct linger));
}

void bridge_stop(struct bridge *bridge)
{
	timer_stop(&bridge->last_words);
	/* gVisor closes one direction at a time, and the other first would look like a half-close.
	 */
	shutdown(bridge->ends[1].socket.fd, SHUT_RD);
	for (int i = 0; i < 2; i++) {
		watch_close(&bridge->ends[i].socket);
		close_pipe(bridge->ends[i].pipe);
	}
	if (--bridge_count == 0)
		close_pipe(spare_pipe);
}

static void end(void *context)
{
	struct bridge *bridge = context;

	for (int i = 0; i < 2; i++)
		socket_reset_on_close(bridge->ends[i].socket.fd, bridge->was_reset);
	bridge_stop(bridge);
	bridge->ended(bridge->context);
}

/* `peer` is the end opposite the one that was reset. What it sends has nowhere to go. */
static void note_reset(struct bridge *bridge, struct bridge_end *peer)
{
	peer->is_over = true;
	if (!bridge->was_reset)
		timer_set(&bridge->last_words, LAST_WORDS_MS);
	bridge->was_reset = true;
}

/* A socket also hangs up when both of its directions have ended in good order. */
static void look_for_reset(struct bridge *bridge, const struct bridge_end *end,
			   struct bridge_end *peer)
{
	if (!peer->is_over && poll(&(struct pollfd){end->socket.fd, POLLHUP}, 1, 0) > 0)
		note_reset(bridge, peer);
}

static int splice_some(int from, int to, size_t size)
{
	return or_errno(splice(from, NULL, to, NULL, size, SPLICE_F_NONBLOCK));
}

static bool read_from(struct bridge *bridge, struct bridge_end *from, struct bridge_end *to)
{
	int size =
		borrow_pipe(from->pipe) ?: splice_some(from->socket.fd, from->pipe[1], PIPE_SIZE);

	if (size == -EAGAIN)
		return false;
	if (size > 0) {
		from->piped = size;
		return true;
	}
	if (size < 0)
		note_reset(bridge, to);
	look_for_reset(bridge, from, to);
	from->is_over = true;
	if (!bridge->was_reset)
		shutdown(to->socket.fd, SHUT_WR);
	return true;
}

static bool write_to(struct bridge *bridge, struct bridge_end *from, struct bridge_end *to)
{
	int size = splice_some(from->pipe[0], to->socket.fd, from->piped);

	if (size == -EAGAIN)
		return false;
	if (size < 0)
		note_reset(bridge, from);
	else
		from->piped -= size;
	return true;
}

/* One read and one write at most, so that others get their turn. Returns whether it got on. */
static bool move(struct bridge *bridge, struct bridge_end *from, struct bridge_end *to)
{
	if (from->is_over)
		return false;
	bool has_read = !from->piped && read_from(bridge, from, to);
	bool has_written = from->piped && write_to(bridge, from, to);

	if (!from->piped && from->pipe[0] >= 0)
		move_pipe(spare_pipe, from->pipe);
	return has_read || has_written;
}

static void choose_wait(struct bridge_end *end, const struct bridge_end *peer)
{
	short reading = end->is_over || end->piped ? 0 : POLLIN;
	short writing = peer->is_over ? 0 : peer->piped ? POLLOUT : POLLHUP;

	watch_for(&end->socket, (short)(reading | writing));
}

static void advance(void *context)
{
	struct bridge *bridge = context;
	struct bridge_end *one = &bridge->ends[0], *other = &bridge->ends[1];
	bool went_out = move(bridge, one, other);
	bool came_back = move(bridge, other, one);

	if (!went_out && !came_back) {
		look_for_reset(bridge, one, other);
		look_for_reset(bridge, other, one);
	}
	if (one->is_over && other->is_over) {
		end(bridge);
		return;
	}
	choose_wait(one, other);
	choose_wait(other, one);
}

void bridge_start(struct bridge *bridge, int tcp, int stream)
{
	/* Whoever wrote the bytes has decided when they are to go. */
	setsockopt(tcp, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	socket_reset_on_close(tcp, true);
	/* Only for speed: unlike TCP's, this buffer does not grow. The kernel doubles the figure.
	 */
	setsockopt(stream, SOL_SOCKET, SO_SNDBUF, &(int){PIPE_SIZE / 2}, sizeof(int));
	bridge->was_reset = false;
	bridge->last_words = (struct timer){end, bridge};
	for (int i = 0; i < 2; i++) {
		int socket = i == 0 ? tcp : stream;
		bridge->ends[i] = (struct bridge_end){{socket, advance, bridge}, {-1, -1}};
		fcntl(socket, F_SETFL, O_NONBLOCK);
		watch_for(&bridge->ends[i].socket, POLLIN);
	}
	bridge_count++;
}
