#include "sandbox/call/call.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/credentials.h"
#include "runtime/state/container.h"
#include "runtime/state/notice.h"
#include "sandbox/call/files.h"
#include "sandbox/root/programs.h"
#include "sandbox/user.h"

#define DENIALS_AT_ONCE 64
#define DENIALS_AT_END 1024
/* After a cancel, how long until the whole sandbox is killed from outside. */
#define LAST_PATIENCE_MS 1000
#define SESSION_PATIENCE_MS GUEST_PATIENCE_MS
#define DEATH_WITHIN_MS 10000
#define RETRY_US 50000
// clang-format off
#define KILLED {OUTCOME_ENDED, .status = SIGKILL}
// clang-format on

struct attendance {
	struct guest *guest;
	const struct call *call;
	const struct order *order;
	struct verdict *verdict;
	/* Once it is cancelled: when its patience ends. */
	int64_t kill_at;
	struct outcome outcome;
	/* The error of the reader's DONE. */
	int broken;
};

int guest_open(struct guest *guest, struct container *container, struct call_limits limits,
	       struct error *err)
{
	guest->container = container;
	guest->limits = limits;
	return meter_open(&guest->limits, container, &guest->meter, err);
}

void guest_leave(struct guest *guest)
{
	denial_watch_close(&guest->denials);
	meter_close(&guest->meter);
	close_fd(&guest->output);
	close_fd(&guest->door);
}

void guest_close(struct guest *guest)
{
	guest_leave(guest);
	exchange_close(&guest->exchange);
}

int guest_trace_denials(struct guest *guest, const struct plan *plan, struct error *err)
{
	const struct container *container = guest->container;

	return denial_watch_open(container->arena, container->record.init.pid, plan,
				 &guest->denials, err);
}

static void tell_guest(const struct guest *guest, struct frame frame)
{
	send(guest->exchange.reader.socket, &frame, sizeof(frame), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Returns whether the caller has cancelled the call, which the verdict then says. */
static bool hear_control(const struct guest *guest, const struct call *call,
			 struct verdict *verdict)
{
	struct frame resize = {.type = FRAME_RESIZE};
	int signal = call->control->hear(call->control, &resize.terminal);

	if (!signal && resize.terminal.rows)
		tell_guest(guest, resize);
	if (signal)
		verdict_set_interrupted(verdict, signal);
	return signal;
}

static void note_denials(struct attendance *attendance, int most)
{
	struct guest *guest = attendance->guest;
	string_list *names = &attendance->verdict->denied_syscalls;
	const char *name;

	for (int i = 0; i < most && (name = denial_watch_next(&guest->denials)); i++)
		if (!string_list_has(names, name))
			*array_push(guest->container->arena, names) = name;
}

static void cancel(struct attendance *attendance)
{
	bool is_last = attendance->order->flags & IS_LAST;

	tell_guest(attendance->guest, (struct frame){.type = FRAME_CANCEL});
	attendance->kill_at = clock_now_ms() + (is_last ? LAST_PATIENCE_MS : SESSION_PATIENCE_MS);
}

/* Limits do not depend on the guest. Returns once all of its processes are gone. */
static void kill_guest(struct guest *guest)
{
	auto_close int init = process_open(&guest->container->record.init);

	if (init >= 0 && container_kill(guest->container, SIGKILL, false, &(struct error){}) == 0)
		wait_readable(init, clock_now_ms() + DEATH_WITHIN_MS);
	guest->is_absent = true;
}

/* Keeps the limits until the reader has something to say, which it has only at the end. */
static int await_end(struct attendance *attendance, struct error *err)
{
	struct guest *guest = attendance->guest;
	const struct call_control *control = attendance->call->control;

	for (;;) {
		bool is_cancelled = attendance->kill_at != 0;
		struct pollfd watched[] = {{guest->exchange.reader.socket, POLLIN},
					   {control && !is_cancelled ? control->fd : -1, POLLIN},
					   {guest->denials.fd, POLLIN}};
		int64_t deadline =
			is_cancelled ? attendance->kill_at : meter_deadline(&guest->meter);
		if (poll(watched, COUNT_OF(watched), clock_timeout(deadline)) < 0 && errno != EINTR)
			return fail(err, -errno, "wait for the command");
		if (watched[0].revents)
			return 0;
		if (watched[2].revents)
			note_denials(attendance, DENIALS_AT_ONCE);
		if (is_cancelled && clock_now_ms() >= deadline) {
			if (!(attendance->order->flags & IS_LAST))
				container_note_ending(guest->container, NULL,
						      "its init did not end the call");
			kill_guest(guest);
			return 0;
		}
		if (is_cancelled)
			continue;
		enum limit_kind reached = meter_check(&guest->meter);
		if (reached != LIMIT_KINDS)
			verdict_set_time_limit(attendance->verdict, reached);
		if (reached != LIMIT_KINDS ||
		    (watched[1].revents &&
		     hear_control(guest, attendance->call, attendance->verdict)))
			cancel(attendance);
	}
}

/* The output that was kept, or a field of the reply. */
static void take_text(struct attendance *attendance, const struct frame *frame, struct buffer *text)
{
	struct verdict *verdict = attendance->verdict;
	const char *bytes =
		arena_copy(attendance->guest->container->arena, buffer_text(text), text->size);
	unsigned stream = frame->channel - CHANNEL_OUTPUT, field = frame->channel - CHANNEL_FIELDS;
	uint64_t limit = attendance->guest->limits.output;

	if (stream < COUNT_OF(verdict->output))
		verdict->output[stream] = (struct captured){bytes, text->size, frame->amount,
							    limit && frame->amount > limit};
	else if (field < REPLY_FIELDS)
		verdict->reply.of[field] = (struct reply_text){bytes, text->size};
	buffer_release(text);
}

static int take_answer(struct attendance *attendance, struct download *download, struct error *err)
{
	auto_buffer struct buffer text = {};
	struct message_buffer message;
	const struct frame *frame = &message.frame;

	while (exchange_receive(&attendance->guest->exchange, &message, err) == 0) {
		if (frame->type == FRAME_DONE) {
			attendance->broken = frame->done.error;
			download->moment = frame->done.moment;
			return 0;
		}
		if (frame->type == FRAME_OUTCOME)
			attendance->outcome = frame->outcome;
		else if (frame->type == FRAME_ENTRY || frame->channel == CHANNEL_FILE)
			download_take(download, &message);
		else if (frame->type == FRAME_DATA)
			buffer_add(&text, message.bytes, frame->size);
		else
			take_text(attendance, frame, &text);
	}
	return err->code;
}

/*
 * A guest that has ended its stream early is dead, unless it has been taken over. A tier with a
 * kernel of its own may start another in its place.
 */
static void see_off(struct attendance *attendance)
{
	struct guest *guest = attendance->guest;
	struct container *container = guest->container;
	auto_close int init = process_open(&container->record.init);
	bool has_ended = attendance->broken == -EPIPE;

	if (has_ended && container_tier(container)->has_own_kernel && !guest->is_absent &&
	    guest_accept(guest, NULL, &(struct error){}) == 0) {
		attendance->verdict->message =
			"the session's kernel was killed, with all of its processes; the files are kept";
		return;
	}
	if (!has_ended)
		attendance->outcome = (struct outcome)KILLED;
	if (!has_ended || (init >= 0 && wait_readable(init, clock_now_ms() + DEATH_WITHIN_MS) < 0))
		container_note_ending(container, NULL, "its init broke the protocol");
	kill_guest(guest);
}

bool guest_may_hide_kill(const struct guest *guest, const struct outcome *outcome)
{
	const struct tier *tier = container_tier(guest->container);

	return tier->has_own_kernel && !tier->count_oom_kills && outcome->kind == OUTCOME_ENDED &&
	       outcome->status == W_EXITCODE(1, 0);
}

static void judge(struct attendance *attendance)
{
	const struct outcome *outcome = &attendance->outcome;
	const struct container *container = attendance->guest->container;
	const string_list *command = &attendance->call->command;
	const char *program = command->count ? command->items[0] : INTERPRETER;
	struct verdict *verdict = attendance->verdict;
	struct ending ending;
	bool was_killed =
		verdict->hit[LIMIT_MEMORY] && guest_may_hide_kill(attendance->guest, outcome);

	verdict->hit[LIMIT_FILE_SIZE] |= outcome->hit_file_size;
	verdict->hit[LIMIT_OUTPUT] = verdict->output[0].truncated || verdict->output[1].truncated;
	if (!attendance->kill_at && outcome->start_error)
		verdict_set_start_failure(verdict, outcome->start_error,
					  program_start_failure(container->arena, container->config,
								program, outcome->start_error));
	else if (!attendance->kill_at && outcome->kind == OUTCOME_ENDED)
		verdict_set_fate(verdict, was_killed ? SIGKILL : outcome->status);
	else if (!attendance->kill_at && outcome->kind == OUTCOME_TIMED_OUT)
		verdict_set_time_limit(verdict, LIMIT_TIMEOUT);
	if (verdict->message || !container_read_ending(container, &ending))
		return;
	bool was_ended = attendance->broken || outcome->status == SIGKILL;
	verdict->message = arena_printf(container->arena, "%s%s",
					was_ended ? "the sandbox was ended: " : "", ending.message);
	for (int kind = 0; kind < LIMIT_KINDS; kind++)
		verdict->hit[kind] |= text_is(ending.limit, limit_name(kind));
}

static void note_limits(const struct guest *guest, struct verdict *verdict)
{
	const struct container *container = guest->container;

	for_each(name, container->record.unenforced)
		*array_push(container->arena, &verdict->unenforced) = *name;
	if (guest->limits.cpu_time_ms && !verdict->cpu_us.set) {
		warning("--cpu-time is not enforced: it takes a cgroup");
		*array_push(container->arena, &verdict->unenforced) = "cpu_time";
	}
	/* The monitor has noted the lifetime itself. */
	for (int kind = 0; kind < LIMIT_LIFETIME; kind++)
		if (verdict->hit[kind])
			container_notify(container, NOTICE_LIMIT, 0, limit_name(kind),
					 &(struct error){});
}

static int attend(struct attendance *attendance, struct error *err)
{
	struct guest *guest = attendance->guest;
	const struct call *call = attendance->call;
	const struct order *order = attendance->order;
	struct verdict *verdict = attendance->verdict;
	auto_download struct download download =
		download_into(guest, guest->output, &verdict->files);
	const struct reading reading = {call->streams, guest->limits.output, order->field_limit};
	struct request request = {order->kind,
				  order->flags & (IS_LAST | HAS_OPTIONS | WITH_INPUT | ENDS_UNREAD),
				  {call->terminal},
				  guest->limits.disk,
				  guest->reported};
	struct timespec started;

	if (order->interpreter)
		request.interpreter = order->interpreter;
	if (order->flags & TRACKS_CHANGES && (!call->is_brief || guest->output >= 0))
		request.flags |= download_flags(guest, call->is_detailed, order->flags & IS_LAST);
	request.flags |= call->has_terminal ? WITH_TERMINAL : 0;
	bool prepares = request.flags & SENDS_ENTRIES && !guest->container->config->root.readonly;
	/* If the guest has died, the request that follows finds out why. */
	if (prepares)
		guest_prepare_changes(guest, &(struct error){});
	verdict->denials_seen = guest->denials.fd >= 0;
	verdict->max_files = guest->limits.max_files;
	clock_gettime(CLOCK_REALTIME_COARSE, &started);
	meter_start(&guest->meter, order->flags & IS_LAST && !guest->reported && !prepares);
	int result = exchange_open(&guest->exchange, guest, request, order->text, err)
			     ?: exchange_listen(&guest->exchange, &reading, err)
			     ?: await_end(attendance, err);
	/* It died before it could be asked. */
	if (result == -EPIPE || result == -ECONNRESET)
		attendance->broken = -EPIPE;
	else if (result < 0)
		return result;
	meter_read(guest->container->arena, &guest->meter, verdict);
	note_denials(attendance, DENIALS_AT_END);
	if (result == 0 && take_answer(attendance, &download, err) < 0)
		return err->code;
	if (attendance->broken)
		see_off(attendance);
	judge(attendance);
	note_limits(guest, verdict);
	if (call->is_detailed)
		verdict->denied_hosts =
			container_denied_hosts(guest->container, guest->meter.started_us);
	if (!attendance->broken || !(request.flags & SENDS_ENTRIES))
		return download_conclude(&download, guest, err);
	download_close(&download);
	verdict->files = (struct file_report){};
	guest->reported = guest->reported ?: nanoseconds(started);
	return guest_get_changes(guest, &verdict->files, err);
}

int guest_run(struct guest *guest, const struct call *call, const struct order *order,
	      struct verdict *verdict, struct error *err)
{
	struct call_control *control = call->control;

	if (control && control->begin)
		control->begin(control);
	for (int64_t deadline = clock_now_ms() + SESSION_PATIENCE_MS; clock_now_ms() < deadline;) {
		struct attendance attendance = {guest, call, order, verdict, .outcome = KILLED};
		*verdict = (struct verdict){};
		guest->outcome = attendance.outcome;
		if (control && wait_readable(control->fd, 0) == 0 &&
		    hear_control(guest, call, verdict))
			return OUTCOME_READY;
		if (attend(&attendance, err) < 0)
			return err->code;
		guest->outcome = attendance.outcome;
		if (attendance.outcome.kind != OUTCOME_BUSY || attendance.kill_at)
			return (int)attendance.outcome.kind;
		usleep(RETRY_US);
	}
	return fail_saying(err, -EBUSY, "the interpreter is still busy with an earlier cell");
}

static const char *way_to_more_users(const struct oci_config *config)
{
	if (caller_is_host_root())
		return "--user or --image at `session open`";
	return environment_get(&config->process->env, IMAGE_VARIABLE)
		       ? "a range of ids for you in /etc/subuid and /etc/subgid"
		       : "--image, and a range of ids for you in /etc/subuid and /etc/subgid";
}

static int explain_refusal(const struct guest *guest, const struct request_options *options,
			   struct error *err)
{
	const char *id = guest->container->id, *user = options->user ?: "";

	switch (guest->outcome.kind) {
	case OUTCOME_NO_FOLDER:
		return fail(err, -(guest->outcome.start_error ?: EIO), "%s %s",
			    options->folder ? "--cwd" : "enter the working folder",
			    options->folder ?: guest->container->config->process->cwd);
	case OUTCOME_NO_USER:
		return refuse(err, "--user %s: session %s has no such user or group", user, id);
	case OUTCOME_ONE_USER:
		return refuse(err, "--user %s: session %s has only one user; more take %s", user,
			      id, way_to_more_users(guest->container->config));
	case OUTCOME_TOO_MANY_JOBS:
		return fail_saying(err, -EAGAIN, "session %s already runs %d jobs", id,
				   MAX_RUNNING_JOBS);
	case OUTCOME_NO_JOB:
		return fail_saying(err, -ENOENT, "session %s has no job %s", id, options->job);
	default:
		return 0;
	}
}

int guest_run_command(struct guest *guest, const struct call *call, unsigned flags,
		      struct verdict *verdict, struct error *err)
{
	auto_buffer struct buffer text = {};
	const struct order order = {REQUEST_COMMAND, flags | TRACKS_CHANGES, &text};

	for_each(word, call->command)
		buffer_add(&text, *word, strlen(*word) + 1);
	return guest_run(guest, call, &order, verdict, err) < 0
		       ? err->code
		       : explain_refusal(guest, &(struct request_options){}, err);
}

int guest_ask(struct guest *guest, const struct call *call, enum request_kind kind, unsigned flags,
	      const struct request_options *options, struct verdict *verdict, struct error *err)
{
	auto_buffer struct buffer text = {};
	const struct order order = {kind, flags | HAS_OPTIONS, &text};

	request_options_write(options, &text);
	return guest_run(guest, call, &order, verdict, err) < 0
		       ? err->code
		       : explain_refusal(guest, options, err);
}

int guest_deliver(struct guest *guest, const struct call *call, struct verdict *verdict,
		  struct error *err)
{
	struct pollfd watched[] = {{guest->exchange.reader.socket, POLLIN},
				   {call->control ? call->control->fd : -1, POLLIN}};
	struct message_buffer message;

	if (watched[0].fd < 0 || (call->streams[1] < 0 && call->streams[2] < 0))
		return 0;
	/* No deadline: it is the caller's own reader that takes its time. */
	while (!watched[0].revents) {
		int ready = poll(watched, COUNT_OF(watched),
				 verdict->interrupted ? RETRY_US / 1000 : -1);
		if (ready == 0 || (watched[1].revents && hear_control(guest, call, verdict)))
			return 0;
	}
	if (exchange_receive(&guest->exchange, &message, err) < 0)
		return err->code;
	int failure = message.frame.done.error;
	return failure ? fail(err, failure, "pass on the command's output") : 0;
}
