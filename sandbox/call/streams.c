#include "sandbox/call/streams.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"

#define CHUNK_SIZE 65536
/* What a pipe can be made to hold. Past that, a writer is still at work. */
#define MAX_LEFT_OVER (1 << 20)
#define LONGEST_WAIT_NS 5000000

void streams_hand_over(struct streams *streams)
{
	for (int i = 0; i < 3; i++)
		close_fd(&streams->theirs[i]);
}

/* The caller's own descriptors stay open. */
static void let_go(int *fd)
{
	if (*fd > STDERR_FILENO)
		close_fd(fd);
	*fd = -1;
}

void streams_close(struct streams *streams)
{
	streams_hand_over(streams);
	for_each_in_array(stream, streams->of) {
		let_go(&stream->from);
		let_go(&stream->to);
		capture_release(&stream->capture);
	}
	if (streams->has_timer)
		timer_delete(streams->timer);
	streams->has_timer = false;
}

static void only_interrupt(int signal)
{
	(void)signal;
}

/*
 * The caller's descriptors are shared with other programs, so they cannot be made non-blocking, and
 * poll() promises little: a terminal may have room for one byte, and another reader may be first.
 */
static int make_timer(struct streams *streams, struct error *err)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
	struct stat about;
	sigset_t urgent;

	for (int i = 0; i < 3; i++) {
		struct stream *stream = &streams->of[i];
		stream->may_block = (i == STDIN_FILENO ? stream->from : stream->to) == i &&
				    fstat(i, &about) == 0 && !S_ISREG(about.st_mode);
	}
	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	if (sigaction(SIGURG, &(struct sigaction){.sa_handler = only_interrupt}, NULL) < 0 ||
	    sigprocmask(SIG_UNBLOCK, &urgent, NULL) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &event, &streams->timer) < 0)
		return fail(err, -errno, "make a timer for the streams");
	streams->has_timer = true;
	return 0;
}

/* It repeats, in case the first signal comes before the wait. Zero stops it. */
static void set_timer(const struct streams *streams, long nanoseconds)
{
	const struct itimerspec times = {{.tv_nsec = nanoseconds}, {.tv_nsec = nanoseconds}};

	timer_settime(streams->timer, 0, &times, NULL);
}

int streams_open(const struct stream_options *options, struct streams *streams, struct error *err)
{
	for (int i = 0; i < 3; i++) {
		struct stream *stream = &streams->of[i];
		bool is_input = i == STDIN_FILENO;
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return fail(err, -errno, "make a pipe");
		streams->theirs[i] = ends[!is_input];
		stream->from = is_input ? i : ends[0];
		stream->to = is_input ? ends[1] : options->keeps_output ? -1 : i;
		stream->capture.limit = is_input ? 0 : options->limit;
		if (fcntl(ends[is_input], F_SETFL, O_NONBLOCK) < 0)
			return fail(err, -errno, "set up a pipe");
	}
	if (!options->feeds_input) {
		let_go(&streams->of[0].from);
		let_go(&streams->of[0].to);
	}
	return make_timer(streams, err);
}

int streams_open_terminal(int terminal, uint64_t limit, struct streams *streams, struct error *err)
{
	struct stream *input = &streams->of[0], *output = &streams->of[1];

	*input = (struct stream){STDIN_FILENO, fcntl(terminal, F_DUPFD_CLOEXEC, 3),
				 .to_terminal = true};
	*output = (struct stream){fcntl(terminal, F_DUPFD_CLOEXEC, 3), STDOUT_FILENO, {limit}};
	if (input->to < 0 || output->from < 0 || fcntl(terminal, F_SETFL, O_NONBLOCK) < 0)
		return fail(err, -errno, "set up the terminal");
	return make_timer(streams, err);
}

static bool has_backlog(const struct stream *stream)
{
	return stream->to >= 0 && stream->capture.ready.size > 0;
}

/* Returns how much it has read. */
static size_t take_in(struct stream *stream)
{
	char chunk[CHUNK_SIZE];
	ssize_t count = read(stream->from, chunk, sizeof(chunk));

	if (count > 0)
		capture_add(&stream->capture, chunk, count);
	else if (count == 0 || (errno != EAGAIN && errno != EINTR))
		let_go(&stream->from);
	return MAX(count, 0);
}

static void pass_on(struct stream *stream)
{
	ssize_t count = write(stream->to, stream->capture.ready.bytes, stream->capture.ready.size);

	if (count >= 0) {
		buffer_consume(&stream->capture.ready, count);
	} else if (errno != EAGAIN && errno != EINTR) {
		stream->failure = errno == EPIPE ? 0 : -errno;
		/* The writer learns of it as it would without us in between. */
		let_go(&stream->from);
		let_go(&stream->to);
	}
}

void streams_watch(const struct streams *streams, struct pollfd watched[3])
{
	for (int i = 0; i < 3; i++) {
		const struct stream *stream = &streams->of[i];
		watched[i] = has_backlog(stream) ? (struct pollfd){stream->to, POLLOUT}
						 : (struct pollfd){stream->from, POLLIN};
	}
}

void streams_pump(struct streams *streams, const struct pollfd watched[3])
{
	struct stream *input = &streams->of[0];

	for (int i = 0; i < 3; i++) {
		bool writes = watched[i].events == POLLOUT;
		bool is_timed = streams->of[i].may_block && writes == (i != STDIN_FILENO);

		if (!watched[i].revents)
			continue;
		if (is_timed)
			set_timer(streams, LONGEST_WAIT_NS);
		if (writes)
			pass_on(&streams->of[i]);
		else
			take_in(&streams->of[i]);
		if (is_timed)
			set_timer(streams, 0);
	}
	if (input->from < 0 && input->to >= 0 && !has_backlog(input)) {
		if (input->to_terminal)
			(void)write_all(input->to, "\4", 1);
		let_go(&input->to);
	}
}

void streams_finish(struct arena *arena, struct streams *streams, struct captured output[2])
{
	for (int i = 0; i < 2; i++) {
		struct stream *stream = &streams->of[i + 1];
		size_t total = 0;

		for (size_t count = 1; count && stream->from >= 0 && total < MAX_LEFT_OVER;) {
			count = take_in(stream);
			total += count;
		}
		capture_end(&stream->capture);
		output[i] = capture_result(arena, &stream->capture);
	}
}

int streams_deliver(struct streams *streams, struct error *err)
{
	for (struct stream *stream = &streams->of[1]; stream <= &streams->of[2]; stream++)
		while (has_backlog(stream) &&
		       poll(&(struct pollfd){stream->to, POLLOUT}, 1, -1) > 0)
			pass_on(stream);
	int failure = streams->of[1].failure ?: streams->of[2].failure;
	return failure ? fail(err, failure, "pass on the command's output") : 0;
}
