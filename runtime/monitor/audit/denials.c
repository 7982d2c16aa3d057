#include "runtime/monitor/audit/denials.h"

#include <linux/seccomp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/linux/seccomp/decision.h"
#include "runtime/monitor/audit/registers.h"

#define RING_SIZE (1 << 16)
#define DENIED (SECCOMP_RET_ERRNO | EPERM)

struct traced_call {
	struct bpf_pidns_info task;
	uint64_t registers[REGISTER_WORDS];
};

/* At sys_exit(registers, result): puts each EPERM in the namespace in the ring, or counts it. */
static int attach(struct bpf_trace *trace, const struct stat *namespace)
{
	const int size = sizeof(struct traced_call), task = sizeof(struct bpf_pidns_info);
	const unsigned kernel_device = major(namespace->st_dev) << 20 | minor(namespace->st_dev);
	const struct bpf_insn program[] = {
		INSN_LOAD(BPF_DW, BPF_REG_2, BPF_REG_1, 8),
		INSN_RETURN_UNLESS(BPF_JEQ, BPF_REG_2, -EPERM),
		INSN_LOAD(BPF_DW, BPF_REG_6, BPF_REG_1, 0),

		INSN_WIDE(BPF_REG_1, 0, kernel_device, 0),
		INSN_WIDE(BPF_REG_2, 0, namespace->st_ino, namespace->st_ino >> 32),
		INSN_ON_STACK(BPF_REG_3, -size),
		INSN_SET(BPF_REG_4, task),
		INSN_CALL(get_ns_current_pid_tgid),
		INSN_RETURN_UNLESS(BPF_JEQ, BPF_REG_0, 0),

		INSN_ON_STACK(BPF_REG_1, task - size),
		INSN_SET(BPF_REG_2, size - task),
		INSN_COPY(BPF_REG_3, BPF_REG_6),
		INSN_CALL(probe_read_kernel),
		INSN_REPORT(size, trace),
	};

	return bpf_trace_tracepoint(trace, "sys_exit", program, COUNT_OF(program));
}

int allowlist_of_plan(struct arena *arena, const struct plan *plan, struct syscall_filter *filter,
		      struct error *err)
{
	const struct allowlist_options allowlist = {&plan->profile->allow_syscalls,
						    plan->forbidden_modes};

	return filter_from_allowlist(arena, &allowlist, filter, err);
}

bool allowlist_denies(const struct syscall_filter *filter, int number, const uint64_t arguments[6])
{
	struct seccomp_data call = {number, NATIVE_AUDIT_ARCH};

	memcpy(call.args, arguments, sizeof(call.args));
	return filter->decisions && syscall_name(number) &&
	       decide(filter->decisions, &call) == DENIED;
}

int denial_watch_open(struct arena *arena, pid_t init, const struct plan *plan,
		      struct denial_watch *watch, struct error *err)
{
	struct stat namespace;

	*watch = (struct denial_watch)NO_DENIAL_WATCH;
	int result = allowlist_of_plan(arena, plan, &watch->filter, err);
	if (result < 0)
		return result;
	result = or_errno(stat(arena_printf(arena, "/proc/%d/ns/pid", init), &namespace));
	if (result == 0)
		result = bpf_trace_open(RING_SIZE, &watch->trace)
				 ?: attach(&watch->trace, &namespace);
	if (result < 0) {
		denial_watch_close(watch);
		return fail(err, result, "trace the denied system calls");
	}
	watch->fd = watch->trace.ring.fd;
	return 0;
}

void denial_watch_close(struct denial_watch *watch)
{
	if (watch->fd != watch->trace.ring.fd)
		close_fd(&watch->fd);
	watch->fd = -1;
	bpf_trace_close(&watch->trace);
}

static const char *next_traced(struct denial_watch *watch)
{
	struct traced_call traced;

	/* At most a ring's worth, or a flood of the kernel's own refusals could keep us here. */
	for (size_t left = RING_SIZE / sizeof(traced);
	     left && bpf_ring_take(&watch->trace.ring, &traced, sizeof(traced)); left--) {
		int number = (int)traced.registers[NUMBER_WORD];
		uint64_t arguments[COUNT_OF(argument_words)];

		for (size_t i = 0; i < COUNT_OF(arguments); i++)
			arguments[i] = traced.registers[argument_words[i]];
		if (allowlist_denies(&watch->filter, number, arguments))
			return syscall_name(number);
	}
	return NULL;
}

static const char *next_notified(struct denial_watch *watch)
{
	struct pollfd listener = {watch->fd, POLLIN};
	struct seccomp_notif notice = {};

	if (watch->fd < 0 || poll(&listener, 1, 0) <= 0)
		return NULL;
	if (!(listener.revents & POLLIN)) {
		if (listener.revents & POLLHUP)
			close_fd(&watch->fd);
		return NULL;
	}
	if (ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return NULL;
	/* It fails only if the caller has been killed or interrupted meanwhile. */
	ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){.id = notice.id, .error = -EPERM});
	return syscall_name(notice.data.nr);
}

const char *denial_watch_next(struct denial_watch *watch)
{
	return watch->trace.ring.fd >= 0 ? next_traced(watch) : next_notified(watch);
}
