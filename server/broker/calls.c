/* Commands, cells, jobs, files and ports: each is the function that the command line calls. */
#include <signal.h>

#include "base/clock.h"
#include "sandbox/port/port.h"
#include "sandbox/session/use.h"
#include "server/broker/worker.h"
#include "spec/limit.h"

#define JOB_ENDS_WITHIN_MS 3000

struct attended_call {
	struct call_control control;
	struct call call;
	bool owes_begun;
};

/* The front sends nothing during a call, so it has closed the socket. */
static int hear_front(struct call_control *control, struct terminal_size *size)
{
	(void)control, (void)size;
	return SIGHUP;
}

static void tell_begun(struct call_control *control)
{
	struct attended_call *attended = (struct attended_call *)control;

	if (attended->owes_begun)
		packet_send(control->fd, &(struct packet){ANSWER_BEGUN}, NULL);
	attended->owes_begun = false;
}

static void read_call(struct client *client, struct attended_call *attended)
{
	const struct packet *order = &client->order;
	const struct fd_list *fds = &client->received;
	const string_list own = packet_list(client->arena, order, FIELD_VARIABLE);
	struct call *call = &attended->call;

	*attended = (struct attended_call){
		{client->socket, hear_front, tell_begun},
		{packet_list(client->arena, order, FIELD_WORD),
		 packet_text(order, FIELD_CODE) ?: "",
		 .streams = {fds->count == 1 ? fds->fds[0] : -1, fds->count == 2 ? fds->fds[0] : -1,
			     fds->count == 2 ? fds->fds[1] : -1},
		 .terminal = {packet_number(order, FIELD_ROWS),
			      packet_number(order, FIELD_COLUMNS)},
		 .control = &attended->control, .folder = packet_text(order, FIELD_FOLDER),
		 .user = packet_text(order, FIELD_USER),
		 .lasting_variables = client->entry.variables.count}};
	for_each(variable, client->entry.variables)
		*array_push(client->arena, &call->variables) = *variable;
	for_each(variable, own)
		*array_push(client->arena, &call->variables) = *variable;
}

static void add_verdict(struct client *client, const struct verdict *verdict)
{
	struct packet *answer = &client->answer;
	auto_buffer struct buffer text = {};

	if (packet_number(&client->order, FIELD_WANTS_VERDICT)) {
		json_write(verdict_to_json(client->arena, verdict), JSON_COMPACT, &text);
		packet_add(answer, FIELD_VERDICT, text.bytes, text.size);
		return;
	}
	packet_add_number(answer, FIELD_STATUS, verdict->status);
	packet_add_number(answer, FIELD_EXIT_CODE, verdict->exit_code);
	packet_add_number(answer, FIELD_SIGNAL, verdict->signal);
	packet_add_number(answer, FIELD_STATE_LOST, verdict->state_lost);
	packet_add_text(answer, FIELD_EXPLANATION, verdict_explanation(client->arena, verdict));
	if (verdict->denied_hosts && verdict->denied_hosts->size)
		json_write(verdict->denied_hosts, JSON_COMPACT, &text);
	packet_add_text(answer, FIELD_DENIED_HOSTS, text.bytes);
	for (int i = 0; i < 2; i++)
		packet_add(answer, FIELD_STDOUT + i, verdict->output[i].text,
			   verdict->output[i].size);
	for (int i = 0; i < REPLY_FIELDS; i++)
		packet_add(answer, FIELD_REPLY + i, verdict->reply.of[i].bytes,
			   verdict->reply.of[i].size);
}

int order_call(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	struct attended_call attended;
	struct call *call = &attended.call;
	struct verdict verdict;

	read_call(client, &attended);
	call->is_detailed = true;
	call->is_brief = !packet_number(&client->order, FIELD_WANTS_VERDICT);
	attended.owes_begun = call->streams[1] >= 0;
	/* A caller that sees the output as it comes can hang up. Others have the session's limit.
	 */
	if (attended.owes_begun)
		set_optional(call->timeout, client->entry.call_timeout_ms);
	if (!call->command.count && context_choose(client, call, err) < 0)
		return err->code;
	if (session_call(client->arena, &address, call, &verdict, err) < 0)
		return err->code;
	add_verdict(client, &verdict);
	return 0;
}

static struct job_handle job_of(const struct client *client)
{
	return (struct job_handle){packet_text(&client->order, FIELD_JOB) ?: "",
				   packet_number(&client->order, FIELD_BOOKMARK)};
}

static void add_job(struct client *client, const struct job_handle *job)
{
	packet_add_text(&client->answer, FIELD_JOB, job->name);
	packet_add_number(&client->answer, FIELD_PID, job->pid);
	packet_add_number(&client->answer, FIELD_HAS_TERMINAL, job->has_terminal);
}

int order_start_job(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	uint64_t most = client->entry.call_timeout_ms;
	uint64_t asked = packet_number(&client->order, FIELD_TIMEOUT);
	struct job_handle job = job_of(client);
	struct attended_call attended;
	struct call *call = &attended.call;
	struct verdict verdict;

	read_call(client, &attended);
	if (!call->command.count || asked > INT64_MAX / 2)
		return refuse(err, "there is no command, or its timeout is out of range");
	call->has_terminal = packet_number(&client->order, FIELD_HAS_TERMINAL);
	call->ends_unread = packet_number(&client->order, FIELD_IS_PASSING);
	call->takes_input = packet_number(&client->order, FIELD_TAKES_INPUT);
	set_optional(call->timeout, limit_tighter(asked, most));
	/* What a bookmark has to leave free of it has to hold a full pipe. */
	set_optional(call->max_output, 1 << 20);
	if (session_start_job(client->arena, &address, call, &job, &verdict, err) < 0)
		return err->code;
	if (!job.name)
		return refuse(err, "%s",
			      verdict_explanation(client->arena, &verdict) ?: "no answer");
	add_job(client, &job);
	return 0;
}

/* Or a dump may catch it being killed, and CRIU fails at a process that dies as it is restored. */
static void see_job_end(struct client *client, const char *job)
{
	const struct session_address address = client_address(client);
	const int64_t deadline = clock_now_ms() + JOB_ENDS_WITHIN_MS;

	while (session_signal_job(client->arena, &address, job, SIGKILL, &(struct error){}) == 0 &&
	       clock_now_ms() < deadline)
		usleep(1000);
}

int order_read_job(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	bool follows = packet_number(&client->order, FIELD_FOLLOWS);
	struct job_handle job = job_of(client);
	struct attended_call attended;
	struct verdict verdict;

	read_call(client, &attended);
	int result = session_read_job(client->arena, &address, &job, follows, &attended.call,
				      &verdict, err);
	if (packet_number(&client->order, FIELD_IS_PASSING))
		see_job_end(client, job.name);
	/* So that the job does not wait for a reader that has left. */
	if (follows && job.bookmark && wait_readable(client->socket, 0) == 0)
		session_control_job(client->arena, &address, &job, JOB_UNMARK,
				    &(struct call){.streams = {-1, -1, -1}}, &(struct error){});
	if (result == 0)
		add_verdict(client, &verdict);
	return result;
}

int order_control_job(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	struct job_handle job = job_of(client);
	struct attended_call attended;

	read_call(client, &attended);
	if (session_control_job(client->arena, &address, &job,
				packet_number(&client->order, FIELD_ACTION), &attended.call,
				err) < 0)
		return err->code;
	add_job(client, &job);
	return 0;
}

int order_signal_job(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);

	return session_signal_job(client->arena, &address, job_of(client).name,
				  (int)packet_number(&client->order, FIELD_SIGNAL), err);
}

int order_list_jobs(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	struct captured packets;

	if (session_list_running_jobs(client->arena, &address, &packets, err) < 0)
		return err->code;
	packet_add(&client->answer, FIELD_ITEM, packets.text, packets.size);
	return 0;
}

int order_open_files(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	const char *user =
		client->is_signed ? client->signed_user : packet_text(&client->order, FIELD_USER);

	session_leave(&client->session);
	client->sent = session_open_file_tool(client->arena, &address, user, &client->session, err);
	return client->sent < 0 ? client->sent : 0;
}

int order_open_port(struct client *client, struct error *err)
{
	const struct session_address address = client_address(client);
	auto_port_target struct port_target target = NO_PORT_TARGET;
	auto_session struct session session = NO_SESSION;

	/* One that has stopped has nothing that listens, and that is what its client is to hear. */
	if (session_enter(client->arena, &address, LOCK_SHARED, &session, err) < 0)
		return err->code;
	session_leave(&session);
	client->sent =
		port_target_open(client->arena, &address, &target, err)
			?: port_connect(&target, packet_number(&client->order, FIELD_PORT), err);
	return client->sent < 0 ? client->sent : 0;
}
