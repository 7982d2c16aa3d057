/* Each call of chmod_helper.h goes to a worker, so that a slow volume holds up no time limit. */
#include "base/cleanup.h"
#include "base/worker.h"
#include "runtime/linux/seccomp/chmod_helper.h"
#include "runtime/monitor/state.h"

struct chmod_server {
	struct watch listener, worker_gone;
	struct worker worker;
};

static void answer(void *context, int parent)
{
	(void)parent;
	chmod_helper_answer(((struct chmod_server *)context)->listener.fd);
}

static void take_call(void *context)
{
	struct chmod_server *server = context;
	const struct job job = {answer, server, {{server->listener.fd}, 1}};
	struct pollfd polled = {server->listener.fd, POLLIN};

	if (poll(&polled, 1, 0) <= 0)
		return;
	if (!(polled.revents & POLLIN)) {
		watch_close(&server->listener);
		free(server);
	} else if (worker_start(&job, &server->worker, &(struct error){}) < 0) {
		chmod_helper_answer(server->listener.fd);
	} else {
		watch_for(&server->listener, 0);
		server->worker_gone.fd = server->worker.socket;
		watch_for(&server->worker_gone, POLLIN);
	}
}

static void listen_again(void *context)
{
	struct chmod_server *server = context;

	watch_for(&server->worker_gone, 0);
	worker_dismiss(&server->worker);
	watch_for(&server->listener, POLLIN);
}

int monitor_serve_chmod(int listener, struct error *err)
{
	struct chmod_server *server = listener < 0 ? NULL : malloc(sizeof(*server));

	if (!server)
		return fail(err, -ENOMEM, "take the seccomp listener");
	*server = (struct chmod_server){{listener, take_call, server}, {-1, listen_again, server}};
	watch_for(&server->listener, POLLIN);
	return 0;
}
