/* What the relay and the dialer can still do once they are confined. Nothing sends a packet. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/linux/netlink.h"
#include "runtime/monitor/egress/egress.h"
#include "tests/unit/unit.h"

enum ability {
	OPENS_FILES = 1 << 0,
	EXECUTES = 1 << 1,
	CONNECTS = 1 << 2,
	CONNECTS_BY_SENDING = 1 << 3,
	MAKES_UNIX_SOCKETS = 1 << 4,
	ASKS_FOR_ROUTES = 1 << 5,
	EVERY_ABILITY = (1 << 6) - 1,
};

static int unless_denied(long result, enum ability ability)
{
	return result < 0 && errno == EPERM ? 0 : (int)ability;
}

/* `role` is 0 for no confinement. */
static int abilities_of(int role, struct error *err)
{
	const struct ip_address elsewhere = {AF_INET, {192, 0, 2, 77}};
	pid_t child = fork();
	int status;

	if (child == 0) {
		int routes = netlink_open();
		if (role && egress_confine(role, err) < 0)
			_exit(255);
		int found = unless_denied(open("/dev/null", O_RDONLY), OPENS_FILES);
		found |= unless_denied(syscall(SYS_execve, "", NULL, NULL), EXECUTES);
		found |= unless_denied(syscall(SYS_connect, -1, NULL, 0), CONNECTS);
		found |= unless_denied(send(-1, "", 0, MSG_FASTOPEN), CONNECTS_BY_SENDING);
		found |= unless_denied(socket(AF_UNIX, SOCK_STREAM, 0), MAKES_UNIX_SOCKETS);
		found |= address_is_own(routes, &elsewhere) ? 0 : ASKS_FOR_ROUTES;
		syscall(SYS_exit_group, found);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

TEST(egress_confines_the_relay_and_the_dialer)
{
	assert_int_equal(abilities_of(0, err), EVERY_ABILITY);
	assert_int_equal(abilities_of(ROLE_DIALER, err), CONNECTS | ASKS_FOR_ROUTES);
	assert_int_equal(abilities_of(ROLE_RELAY, err) & ~ASKS_FOR_ROUTES, 0);
}
