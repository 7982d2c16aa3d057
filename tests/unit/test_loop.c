/* The event loop, the pump and the worker, on real pipes, terminals and processes. */
#include <pty.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/pump.h"
#include "base/worker.h"
#include "tests/unit/unit.h"

#define PATIENCE_MS 20000

static void count(void *counter)
{
	++*(int *)counter;
}

static void give_up(void *what)
{
	loop_forget();
	fail_msg("waited in vain for %s", (const char *)what);
}

#define turn_until(condition)                                  \
	do {                                                   \
		struct timer patience = {give_up, #condition}; \
		timer_set(&patience, PATIENCE_MS);             \
		while (!(condition))                           \
			loop_turn();                           \
		timer_stop(&patience);                         \
	} while (0)

/* Until nothing is ready any more. */
static void settle(void)
{
	int done = 0;
	struct timer timer = {count, &done};

	timer_set(&timer, 20);
	turn_until(done);
}

struct ends {
	int read, write;
};

static struct ends make_pipe(int flags)
{
	int ends[2];

	assert_int_equal(pipe2(ends, O_CLOEXEC | flags), 0);
	return (struct ends){ends[0], ends[1]};
}

static size_t fill(int fd)
{
	size_t total = 0;

	for (ssize_t size; (size = write(fd, "0123456789abcde\n", 16)) > 0;)
		total += size;
	return total;
}

static size_t drain(int fd)
{
	char bytes[4096];
	size_t total = 0;

	for (ssize_t size; (size = read(fd, bytes, sizeof(bytes))) > 0;)
		total += size;
	return total;
}

static bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

TEST(loop_runs_timers_in_the_order_of_their_deadlines)
{
	int early = 0, late = 0, never = 0;
	struct timer first = {count, &early}, second = {count, &late};
	struct timer stopped = {count, &never}, endless = {count, &never};

	timer_set(&endless, INT64_MAX);
	timer_set(&first, PATIENCE_MS);
	timer_set(&stopped, 0);
	timer_set(&first, 1);
	timer_set(&second, 30);
	timer_stop(&stopped);
	turn_until(early || late);
	assert_int_equal(late, 0);
	turn_until(late);
	assert_int_equal(early, 1);
	assert_int_equal(never, 0);
	timer_stop(&endless);
}

TEST(loop_starves_neither_a_descriptor_nor_a_timer)
{
	int turns[2] = {}, expired = 0;
	struct watch one = {open_at(AT_FDCWD, "/dev/zero", O_RDONLY), count, &turns[0]};
	struct watch other = {dup(one.fd), count, &turns[1]};
	struct timer timer = {count, &expired};

	watch_for(&one, POLLIN);
	watch_for(&other, POLLIN);
	for (int i = 0; i < 30; i++) {
		timer_set(&timer, 0);
		loop_turn();
	}
	loop_forget();
	assert_int_equal(turns[0], 10);
	assert_int_equal(turns[1], 10);
	assert_int_equal(expired, 10);
	watch_close(&one);
	watch_close(&other);
}

static void free_both(void *context)
{
	struct watch **watches = context;

	for (int i = 0; i < 2; i++) {
		watch_close(watches[i]);
		free(watches[i]);
		watches[i] = NULL;
	}
}

TEST(loop_lets_a_handler_free_another_watch_that_is_ready)
{
	struct watch *watches[2];

	for_each_in_array(watch, watches) {
		*watch = malloc(sizeof(**watch));
		**watch = (struct watch){open_at(AT_FDCWD, "/dev/zero", O_RDONLY), free_both,
					 watches};
		watch_for(*watch, POLLIN);
	}
	settle();
	assert_null(watches[0]);
}

TEST(pump_holds_up_its_source_while_the_sink_is_full_and_loses_nothing)
{
	struct ends in = make_pipe(O_NONBLOCK), out = make_pipe(O_NONBLOCK);
	int ended = 0;
	struct pump pump = {.ended = count, .context = &ended};
	size_t sent = 0, received = 0;

	pump_start(&pump, in.read, out.write);
	for (size_t size; (size = fill(in.write)); settle())
		sent += size;
	assert_in_range(pump.unwritten.size, 1, PUMP_CHUNK);
	close(in.write);
	turn_until((received += drain(out.read)) == sent);
	turn_until(ended);
	assert_int_equal(ended, 1);
	assert_false(is_open(in.read) || is_open(out.write));
	close(out.read);
}

TEST(pump_that_is_held_reads_nothing_and_leaves_borrowed_ends_open)
{
	struct ends in = make_pipe(O_NONBLOCK), out = make_pipe(O_NONBLOCK);
	struct pump pump = {.borrows_source = true, .borrows_sink = true};

	pump_start(&pump, in.read, out.write);
	pump_hold(&pump, true);
	write_all(in.write, "abc", 3);
	settle();
	assert_int_equal(drain(out.read), 0);
	pump_hold(&pump, false);
	turn_until(drain(out.read) == 3);
	assert_null(pump.unwritten.bytes);
	pump_stop(&pump);
	assert_int_equal(close(in.read) | close(out.write) | close(in.write) | close(out.read), 0);
}

TEST(pump_ends_with_the_error_of_a_write)
{
	struct pump pump = {};

	pump_start(&pump, -1, open_at(AT_FDCWD, "/dev/full", O_WRONLY));
	pump_feed(&pump, "abc", 3);
	turn_until(!pump.is_running);
	assert_int_equal(pump.write_error, ENOSPC);
}

TEST(pump_finishes_beside_a_writer_that_never_ends)
{
	struct pump pump = {};

	pump_start(&pump, open_at(AT_FDCWD, "/dev/zero", O_RDONLY),
		   open_at(AT_FDCWD, "/dev/null", O_WRONLY));
	pump_flush(&pump);
	assert_true(pump.is_running);
	pump_finish(&pump);
	assert_false(pump.is_running);
}

static void stop_at_once(void *pump, const char *bytes, size_t size)
{
	(void)bytes, (void)size;
	pump_stop(pump);
}

TEST(pump_that_a_handler_stops_calls_nobody)
{
	struct pump pump = {.take = stop_at_once, .ended = give_up, .context = &pump};

	pump_start(&pump, open_at(AT_FDCWD, "/dev/zero", O_RDONLY), -1);
	pump_finish(&pump);
	assert_false(pump.is_running);
}

struct reader {
	struct watch watch;
	size_t size;
	bool saw_end;
};

static void read_lines(void *context)
{
	struct reader *reader = context;
	char line[4096];
	ssize_t size = read(reader->watch.fd, line, sizeof(line));

	reader->size += size;
	reader->saw_end = size == 0;
}

static void check_end_of_file(bool is_full, const char *text)
{
	struct reader reader = {{-1, read_lines, &reader}};
	struct pump pump = {.to_terminal = true, .borrows_sink = true};
	struct termios modes;
	auto_close int master = -1;
	size_t sent = 0;

	assert_int_equal(openpty(&master, &reader.watch.fd, NULL, NULL, NULL), 0);
	fcntl(master, F_SETFL, O_NONBLOCK);
	tcgetattr(master, &modes);
	modes.c_lflag &= ~ECHO;
	tcsetattr(master, TCSANOW, &modes);
	for (size_t size; is_full && (size = fill(master)); settle())
		sent += size;
	pump_start(&pump, -1, master);
	pump_feed(&pump, text, strlen(text));
	pump_finish(&pump);
	watch_for(&reader.watch, POLLIN);
	turn_until(reader.saw_end);
	watch_close(&reader.watch);
	assert_int_equal(reader.size, sent + strlen(text));
	assert_false(pump.is_running);
}

TEST(pump_ends_the_input_of_a_terminal_also_in_mid_line_and_when_it_is_full)
{
	check_end_of_file(false, "abc\n");
	check_end_of_file(false, "abc");
	check_end_of_file(true, "");
}

TEST(pump_is_not_blocked_by_a_shared_sink_and_keeps_an_alarm_that_was_sent)
{
	struct ends out = make_pipe(0);
	struct pump pump = {.is_shared = true};
	sigset_t alarm, before;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGRTMAX);
	sigprocmask(SIG_BLOCK, &alarm, &before);
	pump_start(&pump, open_at(AT_FDCWD, "/dev/zero", O_RDONLY), out.write);
	pump_flush(&pump);
	assert_true(pump.unwritten.size > 0);
	assert_int_equal(sigtimedwait(&alarm, NULL, &(struct timespec){}), -1);
	kill(getpid(), SIGRTMAX);
	pump_flush(&pump);
	assert_int_equal(sigtimedwait(&alarm, NULL, &(struct timespec){}), SIGRTMAX);
	pump_stop(&pump);
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(out.read);
}

static void report_open_ends(void *context, int parent)
{
	const struct ends *ends = context;

	write_all(parent, (bool[]){is_open(ends->read), is_open(ends->write)}, 2);
	pause();
}

TEST(worker_has_only_the_descriptors_that_it_keeps_and_ends_when_dismissed)
{
	struct ends ends = make_pipe(0);
	struct job job = {report_open_ends, &ends, {{-1, ends.write}, 2}};
	struct worker worker = NO_WORKER;
	bool open[2];

	assert_ok(worker_start(&job, &worker, err));
	auto_close int pidfd = process_open_pid(worker.pid);
	assert_int_equal(read(worker.socket, open, 2), 2);
	assert_true(!open[0] && open[1]);
	assert_false(process_has_ended(pidfd));
	worker_dismiss(&worker);
	assert_int_equal(process_reap(pidfd), -ECHILD);

	job.kept.count = MAX_SENT_FDS;
	assert_refused(worker_start(&job, &worker, err), "descriptors");
	close(ends.read);
	close(ends.write);
}

static void report_pid(void *socket, int parent)
{
	(void)parent;
	write_all(*(int *)socket, &(pid_t){getpid()}, sizeof(pid_t));
	pause();
}

static void start_another(void *context, int parent)
{
	struct worker inner;

	(void)context;
	if (worker_start(&(struct job){report_pid, &parent, {{parent}, 1}}, &inner,
			 &(struct error){}) == 0)
		pause();
}

TEST(worker_dies_with_its_parent)
{
	struct worker outer = NO_WORKER;
	pid_t inner;

	assert_ok(worker_start(&(struct job){start_another}, &outer, err));
	assert_int_equal(read(outer.socket, &inner, sizeof(inner)), sizeof(inner));
	auto_close int pidfd = process_open_pid(inner);
	assert_false(process_has_ended(pidfd));
	worker_dismiss(&outer);
	assert_int_equal(wait_readable(pidfd, clock_now_ms() + PATIENCE_MS), 0);
}
