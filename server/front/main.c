#include <linux/sched.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "runtime/linux/seccomp/filter.h"
#include "server/front/front.h"
#include "server/order.h"

#define NEW_NAMESPACES 0x7e020000U

struct front_settings settings;
struct front_counters counters;

// clang-format off
/* It opens no file, makes no socket but pairs, connects nowhere and starts no process. */
static const struct permission permissions[] = {
	{SYS_write}, {SYS_writev}, {SYS_recvmsg}, {SYS_accept4}, {SYS_shutdown}, {SYS_setsockopt},
	{SYS_getsockopt}, {SYS_socketpair, 1, 0xf, SOCK_STREAM}, {SYS_pipe2}, {SYS_eventfd2},
	{SYS_memfd_create}, {SYS_lseek}, {SYS_fcntl, 1, ~0U, F_GETFL}, {SYS_fcntl, 1, ~0U, F_SETFL},
	{SYS_fcntl, 1, ~0U, F_GETFD}, {SYS_fcntl, 1, ~0U, F_SETFD},
	{SYS_clone, 0, NEW_NAMESPACES | CLONE_THREAD, CLONE_THREAD}, {SYS_futex}, {SYS_exit},
	{SYS_set_robust_list}, {SYS_rseq}, {SYS_rt_sigprocmask}, {SYS_rt_sigaction}, {SYS_gettid},
	{SYS_getpid}, {SYS_prctl, 0, ~0U, PR_SET_NAME}, {SYS_mprotect, 2, PROT_EXEC, 0},
	{SYS_madvise}, {SYS_mremap}, {SYS_getrandom}, {SYS_getrusage}, {SYS_clock_nanosleep},
	{SYS_sched_yield},
};
// clang-format on

int front_confine(struct error *err)
{
	for (int capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
		capability++;
	return confine(permissions, COUNT_OF(permissions), err);
}

static const char *read_pem(struct arena *arena, int fd)
{
	auto_buffer struct buffer text = {};
	auto_close int file = fd;

	read_from_start(file, MAX_PEM_BYTES, &text);
	return text.size ? arena_string(arena, text.bytes) : NULL;
}

/* The broker gives it "mcp", or "serve", its replica, the number of those, and the domains. */
int main(int argc, char **argv)
{
	static struct arena arena;
	struct error err;
	int result;

	prctl(PR_SET_NAME, "runcage-front");
	signal(SIGPIPE, SIG_IGN);
	/* A terminal's are for the broker. */
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	/* Or a burst of threads, and each large body, would leave memory behind for good. */
	mallopt(M_ARENA_MAX, 2);
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	if (argc == 2 && text_is(argv[1], "mcp")) {
		result = mcp_serve_streams(&err);
	} else if (argc >= 4 && text_is(argv[1], "serve")) {
		settings = (struct front_settings){strtoul(argv[2], NULL, 10),
						   strtoul(argv[3], NULL, 10),
						   {(const char **)argv + 4, argc - 4},
						   read_pem(&arena, FRONT_FD_CERTIFICATE),
						   read_pem(&arena, FRONT_FD_PRIVATE_KEY)};
		process_raise_file_limit();
		result = http_serve(&err);
	} else {
		result = refuse(&err, "this program is started by `runcage serve`");
	}
	if (result < 0)
		fprintf(stderr, "runcage: %s\n", err.message);
	_exit(result < 0);
}
