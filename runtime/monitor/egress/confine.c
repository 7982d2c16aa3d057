/* Takes from the relay and the dialer all that they do not need. */
#include <linux/futex.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "runtime/linux/seccomp/filter.h"
#include "runtime/monitor/egress/egress.h"

// clang-format off
#define SOCKET_CALLS \
	{SYS_recvmsg}, {SYS_fcntl}, {SYS_socket, 0, ~0U, AF_INET}, \
	{SYS_setsockopt, 1, ~0U, SOL_SOCKET}, {SYS_setsockopt, 1, ~0U, IPPROTO_TCP}

#define RELAY_CALLS \
	SOCKET_CALLS, {SYS_splice}, {SYS_bind}, {SYS_listen}, {SYS_accept4}, {SYS_shutdown}, \
	{SYS_pipe2}

static const struct permission for_relay[] = {RELAY_CALLS};
static const struct permission with_tls[] = {
	RELAY_CALLS, {SYS_write}, {SYS_getrandom}, {SYS_getpid}, {SYS_mremap},
	{SYS_futex, 1, ~0U, FUTEX_WAKE_PRIVATE},
};
static const struct permission for_dialer[] = {
	SOCKET_CALLS, {SYS_socket, 0, ~0U, AF_INET6}, {SYS_connect}, {SYS_getsockopt},
	{SYS_getsockname}, {SYS_writev}, {SYS_getrandom},
};
// clang-format on

int egress_confine(enum egress_role role, struct error *err)
{
	/* An ordinary user cannot, and has no need to. */
	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
		capability++;
	if (role == ROLE_RELAY_WITH_TLS)
		return confine(with_tls, COUNT_OF(with_tls), err);
	return role == ROLE_RELAY ? confine(for_relay, COUNT_OF(for_relay), err)
				  : confine(for_dialer, COUNT_OF(for_dialer), err);
}
