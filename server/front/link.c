#include "server/front/link.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "sandbox/call/reply.h"

#define OUTPUT_CHUNK (48 << 10)

int link_open(struct link *link, struct error *err)
{
	int ends[2];

	link_close(link);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, SERVER_IS_FULL, "the server is out of descriptors");
	auto_close int theirs = ends[1];
	link->socket = ends[0];
	return send_with_fds(FRONT_FD_BROKER, "", 1, &theirs, 1) < 0
		       ? fail_saying(err, SERVER_IS_FULL, "the server is stopping")
		       : 0;
}

/* A pause and a kill end the workers that use a sandbox. */
static int fail_without_worker(struct error *err)
{
	return fail_saying(err, -ECONNABORTED,
			   "the sandbox was not found any more: it was paused or killed during the "
			   "request, or the server is stopping");
}

int link_send(struct link *link, struct packet *order, const struct fd_list *fds, struct error *err)
{
	int result =
		order->body.size > ORDER_MAX_BYTES ? -EFBIG : packet_send(link->socket, order, fds);

	packet_release(order);
	if (result == -EFBIG)
		return fail_saying(err, result, "the request is too large");
	return result < 0 ? fail_without_worker(err) : 0;
}

int link_await(const struct link *link, int fd, short events, int64_t deadline)
{
	struct pollfd watched[] = {{fd, events}, {link->client, POLLRDHUP}};
	int count = or_errno(TEMP_FAILURE_RETRY(poll(watched, 2, clock_timeout(deadline))));

	return count <= 0 ? count ?: -ETIMEDOUT : watched[0].revents ? 0 : -ECANCELED;
}

/* No deadline of its own: a call lasts as long as its client waits, and the rest have theirs. */
int link_receive(struct link *link, struct packet *answer, int *fd, struct error *err)
{
	auto_fd_list struct fd_list sent = {};

	if (link_await(link, link->socket, POLLIN, NO_DEADLINE) < 0)
		return fail_saying(err, -ECANCELED, "the client has hung up");
	if (packet_receive(link->socket, ANSWER_MAX_BYTES, NO_DEADLINE, answer, &sent) < 0)
		return fail_without_worker(err);
	if (answer->kind < 0)
		return fail_saying(err, answer->kind, "%s",
				   packet_text(answer, FIELD_MESSAGE) ?: "");
	if (fd)
		*fd = sent.count ? take_fd(&sent.fds[0]) : -1;
	return 0;
}

int link_ask(struct link *link, struct packet *order, struct packet *answer, struct error *err)
{
	auto_packet struct packet unwanted = {};

	return link_send(link, order, NULL, err)
		       ?: link_receive(link, answer ?: &unwanted, NULL, err);
}

int link_ask_for_fd(struct link *link, struct packet *order, struct error *err)
{
	auto_packet struct packet answer = {};
	int fd = -1;

	if (link_send(link, order, NULL, err) < 0 || link_receive(link, &answer, &fd, err) < 0)
		return err->code;
	return fd < 0 ? fail(err, SERVER_IS_FULL, "the server is out of descriptors") : fd;
}

packet_array answer_items(struct arena *arena, const struct packet *answer)
{
	packet_array items = {};
	size_t at = 0, size;

	for (const char *bytes; (bytes = packet_next(answer, FIELD_ITEM, &at, &size));)
		*array_push(arena, &items) = (struct packet){.body = {(char *)bytes, size}};
	return items;
}

struct json *verdict_outputs(struct arena *arena, const struct packet *verdict)
{
	size_t size;
	const char *text = packet_bytes(verdict, FIELD_REPLY + REPLY_OUTPUTS, &size);
	struct json *outputs;

	return text && json_parse(arena, "", text, size, &outputs, &(struct error){}) == 0 ? outputs
											   : NULL;
}

int order_add_variables(struct packet *order, const string_map *variables, struct error *err)
{
	if (variables->count > MAX_VARIABLES)
		return fail_saying(err, -EFBIG, "there are more than %d variables", MAX_VARIABLES);
	for_each(pair, *variables) {
		auto_buffer struct buffer text = {};
		if (!*pair->key || strchr(pair->key, '='))
			return refuse(err, "\"%.64s\" is not the name of a variable", pair->key);
		buffer_printf(&text, "%s=%s", pair->key, pair->value ?: "");
		packet_add_text(order, FIELD_VARIABLE, text.bytes);
	}
	return 0;
}

int output_open(struct output *output, struct link *link, struct packet *order, struct error *err)
{
	auto_fd_list struct fd_list theirs = {};

	*output = (struct output){{-1, -1}};
	for (int i = 0, ends[2]; i < 2; i++) {
		if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
			return fail(err, SERVER_IS_FULL, "the server is out of descriptors");
		output->pipes[i] = ends[0];
		theirs.fds[theirs.count++] = ends[1];
	}
	return link_send(link, order, &theirs, err);
}

/* The answer is sent when all of the output is in the pipes, so they are looked at once more. */
int output_read(struct output *output, const struct link *link, int64_t deadline, struct error *err)
{
	for (;;) {
		struct pollfd watched[] = {{output->pipes[0], POLLIN},
					   {output->pipes[1], POLLIN},
					   {link->socket, POLLIN},
					   {link->client, POLLRDHUP}};
		if (poll(watched, COUNT_OF(watched), clock_timeout(deadline)) == 0)
			return OUTPUT_NOTHING;
		if (watched[3].revents)
			return fail_saying(err, -ECANCELED, "the client has hung up");
		/* The error stream first, so that a flood of output cannot hold it back. */
		for (int i = 1; i >= 0; i--) {
			if (!watched[i].revents)
				continue;
			ssize_t size =
				read(output->pipes[i],
				     buffer_reserve(&output->bytes[i], OUTPUT_CHUNK), OUTPUT_CHUNK);
			if (size > 0) {
				buffer_commit(&output->bytes[i], size);
				return i;
			}
			close_fd(&output->pipes[i]);
		}
		if (output->has_answer)
			return OUTPUT_END;
		output->has_answer = watched[2].revents;
	}
}

void output_close(struct output *output)
{
	for_each_in_array(end, output->pipes)
		close_fd(end);
	for_each_in_array(bytes, output->bytes)
		buffer_release(bytes);
}
