#include "sandbox/session/exchange.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/lifecycle/restoring.h"
#include "runtime/linux/privilege.h"
#include "runtime/linux/streams.h"

#define INIT_ANSWERS_WITHIN_MS 30000
/* Beyond the init's own patience with a cell. */
#define END_WITHIN_MS (SESSION_GRACE_MS + 3000)
#define RETRY_US 1000

void exchange_close(struct exchange *exchange)
{
	streams_close(&exchange->streams);
}

struct exchange exchange_for(const struct session *session, const struct call_options *options)
{
	const struct session_settings *settings = &session->settings;
	optional_u64 output = options->max_output.set ? options->max_output : settings->max_output;
	struct call_limits limits = settings->limits;

	if (options->timeout.set)
		limits.timeout_ms = options->timeout.value;
	if (options->cpu_time.set)
		limits.cpu_time_ms = options->cpu_time.value;
	limits.output = output.set ? output.value : options->json ? DEFAULT_JSON_OUTPUT : 0;
	return (struct exchange){session, limits, options->json, options->json || settings->output,
				 NO_STREAMS};
}

/* An init that has only just been executed has no door yet. */
static int open_door(const struct container *container)
{
	auto_close int init = process_open(&container->record.init);
	int64_t deadline = clock_now_ms() + INIT_ANSWERS_WITHIN_MS;

	while (init >= 0) {
		int door = process_take_fd(init, SESSION_DOOR_FD);
		if (door != -EBADF || process_has_ended(init) || clock_now_ms() >= deadline)
			return door;
		usleep(RETRY_US);
	}
	return init;
}

/* Fills in the first of `slots`, and returns the socket on which the answer comes. */
static int ask(const struct container *container, enum session_request_kind kind, int *slots,
	       size_t count, struct error *err)
{
	const struct session_request request = {SESSION_PROTOCOL_VERSION, kind};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "make a channel to the init");
	auto_close int ours = ends[0], theirs = ends[1], door = open_door(container);
	slots[SLOT_ANSWER] = theirs;
	int result = door < 0 ? door : send_with_fds(door, &request, sizeof(request), slots, count);
	return result < 0 ? fail(err, result, "reach session %s", container->id) : take_fd(&ours);
}

/* Until the other end is closed, the session holds a socket that CRIU could not save. */
static void await_close(int answer)
{
	poll(&(struct pollfd){answer, 0}, 1, END_WITHIN_MS);
}

static void tell(const struct container *container, enum session_request_kind kind, int *slots,
		 size_t count)
{
	auto_close int answer = ask(container, kind, slots, count, &(struct error){});

	if (answer >= 0)
		await_close(answer);
}

/* A server that was left in the background should not die of its next line of log. */
static void discard_later_output(const struct exchange *exchange)
{
	int slots[3];
	size_t count = SLOT_ANSWER + 1;

	for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
		if (exchange->streams.of[i].from >= 0)
			slots[count++] = exchange->streams.of[i].from;
	if (count > SLOT_ANSWER + 1)
		tell(&exchange->session->container, REQUEST_DISCARD, slots, count);
}

static int send_request(struct exchange *exchange, const struct exchange_request *request,
			struct error *err)
{
	const int *theirs = exchange->streams.theirs;
	auto_close int text = or_errno(memfd_create("runcage-call", MFD_CLOEXEC));
	int result = text < 0 ? text : write_all(text, request->text->bytes, request->text->size);

	if (result < 0 || lseek(text, 0, SEEK_SET) < 0)
		return fail(err, result ?: -errno, "write the request");
	if (caller_is_host_root())
		streams_give_pipes(theirs, SANDBOX_UID);
	int slots[SLOTS] = {-1, theirs[0], theirs[1], theirs[2], text, request->reply};
	result = ask(&exchange->session->container, request->kind, slots,
		     request->kind == REQUEST_EVAL ? SLOTS : SLOT_REPLY, err);
	streams_hand_over(&exchange->streams);
	return result;
}

/* Output is still taken, or a cell could be stuck in a write while it is being interrupted. */
static void cut_short(struct exchange *exchange, int answer)
{
	int64_t deadline = clock_now_ms() + END_WITHIN_MS;
	struct pollfd watched[4] = {[3] = {answer, POLLIN}};

	shutdown(answer, SHUT_WR);
	while (!watched[3].revents && clock_now_ms() < deadline) {
		streams_watch(&exchange->streams, watched);
		poll(watched, COUNT_OF(watched), clock_timeout(deadline));
		streams_pump(&exchange->streams, watched);
	}
	/* The command has stopped the process that was to end it, or outruns it. */
	if (!watched[3].revents)
		tell(&exchange->session->container, REQUEST_PURGE, (int[]){-1}, 1);
}

static enum session_answer read_answer(struct call *call, enum call_end end, const char *program)
{
	char word[2];

	if (recv(call->done, word, sizeof(word), MSG_PEEK | MSG_DONTWAIT) == 1)
		return word[0] >= ANSWER_DONE && word[0] < ANSWER_ENDED ? word[0]
									: ANSWER_NOT_UNDERSTOOD;
	if (end == CALL_DONE && !call_read_report(call, call->done, program))
		verdict_set_fate(call->verdict, SIGKILL);
	return ANSWER_ENDED;
}

static int attend(struct exchange *exchange, const struct exchange_request *request,
		  struct call *call, struct error *err)
{
	const struct stream_options piped = {request->kind == REQUEST_EXEC, exchange->keeps_output,
					     exchange->limits.output};

	streams_close(&exchange->streams);
	exchange->streams = (struct streams)NO_STREAMS;
	exchange->verdict = (struct verdict){};
	if (streams_open(&piped, &exchange->streams, err) < 0)
		return err->code;
	meter_start(call->meter, false);
	auto_close int answer = call->done = send_request(exchange, request, err);
	int end = answer < 0 ? answer : call_wait(call, err);
	if (end < 0)
		return end;
	if (end == CALL_CUT_SHORT)
		cut_short(exchange, answer);
	meter_read(call->arena, call->meter, call->verdict);
	enum session_answer word = read_answer(call, end, request->program);
	await_close(answer);
	call_finish(call);
	discard_later_output(exchange);
	return word;
}

static int collect_files(struct exchange *exchange, int workspace, const struct file_report *before,
			 struct error *err)
{
	struct arena *arena = exchange->session->container.arena;
	const char *output = exchange->session->settings.output;
	struct file_report *files = &exchange->verdict.files;

	workspace_list(arena, workspace, ".", files);
	workspace_keep_changes(files, before);
	workspace_keep_within(arena, files, exchange->limits.disk ?: UNLIMITED_DISK_BUDGET);
	if (!output)
		return 0;
	auto_close int folder = open_at(AT_FDCWD, output, O_PATH | O_DIRECTORY);
	return folder < 0 ? fail(err, folder, "--output %s", output)
			  : workspace_get_all(arena, workspace, files, folder, err);
}

/*
 * A listener would not survive CRIU, so this takes a tracepoint, and root. Attaching one can wait
 * for a grace period of the kernel's, which is longer than most cells take.
 */
static void watch_denials(const struct exchange *exchange, const struct exchange_request *request,
			  struct denial_watch *denials)
{
	struct container container = exchange->session->container;
	struct error unseen;
	struct plan plan;

	if (request->kind != REQUEST_EXEC || !exchange->keeps_output || !caller_is_host_root() ||
	    container_replan(&container, &plan, &unseen) < 0)
		return;
	const struct allowlist_options allowlist = {&plan.profile->allow_syscalls,
						    plan.forbidden_modes};
	denial_watch_open(container.arena, container.record.init.pid, &allowlist, denials, &unseen);
}

int exchange_run(struct exchange *exchange, const struct exchange_request *request,
		 struct error *err)
{
	const struct container *container = &exchange->session->container;
	auto_denial_watch struct denial_watch denials = NO_DENIAL_WATCH;
	auto_meter struct meter meter = {};
	struct file_report before = {};
	struct call call = {container->arena, &meter,	      &exchange->streams,
			    &denials,	      .terminal = -1, .verdict = &exchange->verdict};

	if (meter_open(&exchange->limits, container, &meter, err) < 0 ||
	    (call.signals = call_signals_open(err)) < 0)
		return err->code;
	bool lists_files = exchange->lists_files && meter.workspace >= 0;
	if (lists_files)
		workspace_list(container->arena, meter.workspace, ".", &before);
	watch_denials(exchange, request, &denials);
	int answer;
	while ((answer = attend(exchange, request, &call, err)) == ANSWER_BUSY)
		usleep(10 * RETRY_US);
	call_signals_close(&call.signals);
	if (answer < 0)
		return answer;
	if (answer == ANSWER_NOT_UNDERSTOOD)
		return refuse(err, "session %s was opened by another version of runcage",
			      container->id);
	call_note_unenforced(&call, container);
	call_tell_limits(&call, container);
	if (lists_files && collect_files(exchange, meter.workspace, &before, err) < 0)
		return err->code;
	return answer;
}

int exchange_deliver(struct exchange *exchange, struct error *err)
{
	return exchange->verdict.interrupted ? 0 : streams_deliver(&exchange->streams, err);
}

int session_exec(struct exchange *exchange, const string_list *command, struct error *err)
{
	auto_buffer struct buffer text = {};

	for_each(word, *command)
		buffer_add(&text, *word, strlen(*word) + 1);
	const struct exchange_request request = {REQUEST_EXEC, &text, command->items[0]};
	return exchange_run(exchange, &request, err) < 0 ? err->code : 0;
}
