#include "sandbox/port/carrier.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "runtime/linux/seccomp/filter.h"
#include "sandbox/port/bridge.h"

struct assignment {
	const struct port_target *target;
	uint16_t port;
	int client;
};

static const struct permission for_bridge[] = {
	{SYS_splice},
	{SYS_shutdown},
	{SYS_pipe2},
	{SYS_fcntl, 1, ~0U, F_SETFL},
	{SYS_fcntl, 1, ~0U, F_SETPIPE_SZ},
	{SYS_setsockopt, 1, ~0U, SOL_SOCKET},
	{SYS_setsockopt, 1, ~0U, IPPROTO_TCP},
};

/* Set only in a carrier. The parent sends nothing, so it is readable only when it has died. */
static bool is_done;
static struct watch parent = {-1, loop_raise_flag, &is_done};

static void tell_parent(const char *message)
{
	send(parent.fd, message, strlen(message) + 1, 0);
}

static int carry(const struct assignment *assignment, struct error *err)
{
	static struct bridge bridge = {loop_raise_flag, &is_done};
	int stream = port_connect(assignment->target, assignment->port, err);

	if (stream < 0)
		return stream;
	tell_parent("");
	process_close_others(STDIN_FILENO, (int[]){parent.fd, assignment->client, stream}, 3);
	if (confine(for_bridge, COUNT_OF(for_bridge), err) < 0)
		return err->code;
	int result = port_await(stream);
	if (result < 0)
		return port_fail(assignment->target, assignment->port, result, err);
	watch_for(&parent, POLLIN);
	bridge_start(&bridge, assignment->client, stream);
	while (!is_done)
		loop_turn();
	return 0;
}

static void be_carrier(void *assignment, int socket)
{
	struct error err;

	parent.fd = socket;
	warning_set_handler(tell_parent);
	prctl(PR_SET_NAME, "runcage-port");
	signal(SIGPIPE, SIG_IGN);
	if (carry(assignment, &err) < 0)
		tell_parent(err.message);
}

int carrier_start(const struct port_target *target, uint16_t port, int client,
		  struct worker *carrier, struct error *err)
{
	struct assignment assignment = {target, port, client};
	const struct job job = {be_carrier, &assignment, {{client, target->container.dir}, 2}};

	/* However it fails, the client is not to take that for an empty answer. */
	socket_reset_on_close(client, true);
	return worker_start(&job, carrier, err);
}

bool carrier_hear(const struct worker *carrier, struct error *said)
{
	*said = (struct error){};
	return recv(carrier->socket, said->message, sizeof(said->message) - 1, MSG_DONTWAIT) > 0;
}
