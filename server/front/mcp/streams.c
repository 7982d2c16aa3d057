/* MCP on the standard streams: a message on each line, and a thread for each tool that runs. */
#include <poll.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "server/front/front.h"
#include "server/front/mcp/mcp.h"

#define READ_BYTES (64 << 10)
#define MAX_TASKS 64
/* After the end of the input, as when a script has piped its requests in. */
#define LAST_ANSWERS_WITHIN_MS 60000

struct task {
	struct mcp_exchange exchange;
	struct arena arena;
	struct link link;
	/* The other end of the link's client. Closing it cancels the task. */
	int cancel;
	struct json *message;
	LIST_ENTRY(task) entry;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, task) tasks;
static atomic_int task_count;

static void send_line(const struct json *response)
{
	static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
	auto_buffer struct buffer line = {};

	json_write(response, JSON_COMPACT, &line);
	pthread_mutex_lock(&writing);
	if (write_all_until(STDOUT_FILENO, &line, NO_DEADLINE) < 0)
		_exit(0);
	pthread_mutex_unlock(&writing);
}

static int prepare(struct mcp_exchange *exchange, struct error *err)
{
	return link_open(exchange->link, err)
		       ?: link_ask(exchange->link, &(struct packet){ORDER_HELLO}, NULL, err);
}

static void *run_task(void *context)
{
	struct task *task = context;
	const struct json *response = mcp_answer(&task->exchange, task->message);

	link_close(&task->link);
	pthread_mutex_lock(&lock);
	LIST_REMOVE(task, entry);
	pthread_mutex_unlock(&lock);
	if (response && task->cancel >= 0)
		send_line(response);
	close_fd(&task->cancel);
	close_fd(&task->link.client);
	arena_release(&task->arena);
	free(task);
	task_count--;
	return NULL;
}

static void cancel(const struct json *id)
{
	struct task *task;

	pthread_mutex_lock(&lock);
	for (task = LIST_FIRST(&tasks); task; task = LIST_NEXT(task, entry)) {
		const struct json *own = json_get(task->message, "id");
		if (own && own->type == id->type && text_is(own->text, id->text))
			close_fd(&task->cancel);
	}
	pthread_mutex_unlock(&lock);
}

/* Takes the arena. */
static void start_task(struct arena *arena, struct json *message)
{
	struct task *task = calloc(1, sizeof(*task));
	pthread_t thread;
	int ends[2];

	if (!task || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		abort();
	*task = (struct task){
		{&task->arena, &task->link, prepare}, *arena, {-1, ends[0]}, ends[1], message};
	*arena = (struct arena){};
	task_count++;
	pthread_mutex_lock(&lock);
	LIST_INSERT_HEAD(&tasks, task, entry);
	pthread_mutex_unlock(&lock);
	if (text_is(json_get_text(message, "method"), "tools/call") && task_count <= MAX_TASKS &&
	    pthread_create(&thread, NULL, run_task, task) == 0)
		pthread_detach(thread);
	else
		run_task(task);
}

static void take_line(const char *line, size_t size)
{
	auto_arena struct arena arena = {};
	struct json *message;
	struct error err;

	if (strspn(line, " \t\r") >= size)
		return;
	if (json_parse(&arena, "the message", line, size, &message, &err) < 0)
		send_line(mcp_refuse(&arena, line, size, err.message));
	else if (mcp_cancelled_id(message))
		cancel(mcp_cancelled_id(message));
	else
		start_task(&arena, message);
}

int mcp_serve_streams(struct error *err)
{
	auto_buffer struct buffer input = {};

	if (front_confine(err) < 0)
		return err->code;
	send(FRONT_FD_BROKER, "", 1, MSG_NOSIGNAL);
	for (ssize_t size = 1; size > 0;) {
		struct pollfd watched[] = {{STDIN_FILENO, POLLIN}, {FRONT_FD_BROKER, POLLIN}};
		if (poll(watched, COUNT_OF(watched), -1) > 0 && watched[1].revents)
			return 0;
		size = read(STDIN_FILENO, buffer_reserve(&input, READ_BYTES), READ_BYTES);
		size_t seen = input.size;
		buffer_commit(&input, size > 0 ? size : 0);
		for (const char *end; (end = memchr(input.bytes + seen, '\n', input.size - seen));
		     seen = 0) {
			take_line(input.bytes, end - input.bytes);
			buffer_consume(&input, end + 1 - input.bytes);
		}
		if (input.size > MCP_MAX_BYTES)
			return refuse(err, "a message is larger than 16M");
	}
	take_line(input.bytes, input.size);
	for (int64_t deadline = clock_now_ms() + LAST_ANSWERS_WITHIN_MS;
	     task_count && clock_now_ms() < deadline;)
		if (wait_readable(FRONT_FD_BROKER, clock_now_ms() + 10) == 0)
			break;
	return 0;
}
