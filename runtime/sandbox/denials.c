#include "runtime/sandbox/denials.h"

#include <linux/bpf.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/seccomp/calls.h"

#define RING_SIZE (1 << 16)
#define DENIED (SECCOMP_RET_ERRNO | EPERM)

/* Where the kernel's struct pt_regs has a call's number and arguments, in words. */
#ifdef __x86_64__
#define REGISTER_WORDS 16
#define NUMBER_WORD 15
static const int argument_words[] = {14, 13, 12, 7, 9, 8};
#else
#define REGISTER_WORDS 36
#define NUMBER_WORD 35
static const int argument_words[] = {34, 1, 2, 3, 4, 5};
#endif

struct traced_call {
	struct bpf_pidns_info task;
	uint64_t registers[REGISTER_WORDS];
};

// clang-format off
#define SET(to, number) {BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, number}
#define COPY(to, from) {BPF_ALU64 | BPF_MOV | BPF_X, to, from}
#define LOAD(to, from, at) {BPF_LDX | BPF_MEM | BPF_DW, to, from, at}
#define WIDE(to, kind, low, high) {BPF_LD | BPF_IMM | BPF_DW, to, kind, 0, (int)(low)}, {.imm = (int)(high)}
#define ON_STACK(to, at) COPY(to, BPF_REG_10), {BPF_ALU64 | BPF_ADD | BPF_K, to, 0, 0, at}
#define HELPER(name) {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##name}
#define RETURN SET(BPF_REG_0, 0), {BPF_JMP | BPF_EXIT}
#define RETURN_UNLESS(test, reg, number) {BPF_JMP | (test) | BPF_K, reg, 0, 2, number}, RETURN
// clang-format on

static int bpf(int command, union bpf_attr attributes)
{
	return or_errno(syscall(SYS_bpf, command, &attributes, sizeof(attributes)));
}

/* At sys_exit(registers, result): puts each EPERM in the namespace in the ring, or counts it. */
static int load_program(const struct denial_watch *watch, const struct stat *namespace)
{
	const int size = sizeof(struct traced_call), task = sizeof(struct bpf_pidns_info);
	const unsigned kernel_device = major(namespace->st_dev) << 20 | minor(namespace->st_dev);
	const struct bpf_insn program[] = {
		LOAD(BPF_REG_2, BPF_REG_1, 8),
		RETURN_UNLESS(BPF_JEQ, BPF_REG_2, -EPERM),
		LOAD(BPF_REG_6, BPF_REG_1, 0),

		WIDE(BPF_REG_1, 0, kernel_device, 0),
		WIDE(BPF_REG_2, 0, namespace->st_ino, namespace->st_ino >> 32),
		ON_STACK(BPF_REG_3, -size),
		SET(BPF_REG_4, task),
		HELPER(get_ns_current_pid_tgid),
		RETURN_UNLESS(BPF_JEQ, BPF_REG_0, 0),

		ON_STACK(BPF_REG_1, task - size),
		SET(BPF_REG_2, size - task),
		COPY(BPF_REG_3, BPF_REG_6),
		HELPER(probe_read_kernel),

		WIDE(BPF_REG_1, BPF_PSEUDO_MAP_FD, watch->ring.fd, 0),
		ON_STACK(BPF_REG_2, -size),
		SET(BPF_REG_3, size),
		SET(BPF_REG_4, 0),
		HELPER(ringbuf_output),
		RETURN_UNLESS(BPF_JNE, BPF_REG_0, 0),

		WIDE(BPF_REG_1, BPF_PSEUDO_MAP_VALUE, watch->lost, 0),
		SET(BPF_REG_2, 1),
		{BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_1, BPF_REG_2, 0, BPF_ADD},
		RETURN,
	};
	union bpf_attr load;

	memset(&load, 0, sizeof(load));
	load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	load.insns = (uintptr_t)program;
	load.insn_cnt = COUNT_OF(program);
	/* The kernel lets no other program read its memory. */
	load.license = (uintptr_t) "GPL";
	return bpf(BPF_PROG_LOAD, load);
}

static int attach(struct denial_watch *watch, const struct stat *namespace)
{
	union bpf_attr attributes;
	int result = bpf_ring_open(RING_SIZE, &watch->ring);

	if (result < 0)
		return result;
	watch->lost = bpf(BPF_MAP_CREATE, (union bpf_attr){.map_type = BPF_MAP_TYPE_ARRAY,
							   .key_size = sizeof(uint32_t),
							   .value_size = sizeof(uint64_t),
							   .max_entries = 1});
	auto_close int program = watch->lost < 0 ? watch->lost : load_program(watch, namespace);
	if (program < 0)
		return program;
	memset(&attributes, 0, sizeof(attributes));
	attributes.raw_tracepoint.name = (uintptr_t) "sys_exit";
	attributes.raw_tracepoint.prog_fd = program;
	watch->link = bpf(BPF_RAW_TRACEPOINT_OPEN, attributes);
	return watch->link;
}

int denial_watch_open(struct arena *arena, pid_t init, const struct allowlist_options *allowlist,
		      struct denial_watch *watch, struct error *err)
{
	struct allowlist_options plain = *allowlist;
	struct stat namespace;

	*watch = (struct denial_watch)NO_DENIAL_WATCH;
	plain.reports_denials = false;
	int result = filter_from_allowlist(arena, &plain, &watch->filter, err);
	if (result < 0)
		return result;
	result = or_errno(stat(arena_printf(arena, "/proc/%d/ns/pid", init), &namespace));
	if (result == 0)
		result = attach(watch, &namespace);
	if (result < 0) {
		denial_watch_close(watch);
		return fail(err, result, "trace the denied system calls");
	}
	watch->fd = watch->ring.fd;
	return 0;
}

void denial_watch_listen(int listener, struct denial_watch *watch)
{
	*watch = (struct denial_watch)NO_DENIAL_WATCH;
	watch->fd = listener;
}

void denial_watch_close(struct denial_watch *watch)
{
	if (watch->fd != watch->ring.fd)
		close_fd(&watch->fd);
	watch->fd = -1;
	close_fd(&watch->link);
	close_fd(&watch->lost);
	bpf_ring_close(&watch->ring);
}

static bool test_holds(const struct sock_filter *test, uint32_t value)
{
	switch (BPF_OP(test->code)) {
	case BPF_JEQ:
		return value == test->k;
	case BPF_JGT:
		return value > test->k;
	case BPF_JGE:
		return value >= test->k;
	default:
		return value & test->k;
	}
}

/* For the few instructions that the allowlist is made of. */
static uint32_t run_filter(const struct syscall_filter *filter, const struct seccomp_data *call)
{
	uint32_t value = 0;

	for (const struct sock_filter *step = filter->instructions;; step++) {
		if (BPF_CLASS(step->code) == BPF_RET)
			return step->k;
		if (BPF_CLASS(step->code) == BPF_LD)
			memcpy(&value, (const char *)call + step->k, sizeof(value));
		else if (BPF_CLASS(step->code) == BPF_ALU)
			value &= step->k;
		else if (BPF_OP(step->code) == BPF_JA)
			step += step->k;
		else
			step += test_holds(step, value) ? step->jt : step->jf;
	}
}

static bool next_traced(struct denial_watch *watch, struct denial *denial)
{
	struct traced_call traced;

	/* At most a ring's worth, so that a flood of the kernel's own refusals cannot keep us here.
	 */
	for (size_t left = RING_SIZE / sizeof(traced);
	     left && bpf_ring_take(&watch->ring, &traced, sizeof(traced)); left--) {
		struct seccomp_data call = {(int)traced.registers[NUMBER_WORD], NATIVE_AUDIT_ARCH};
		for (size_t i = 0; i < COUNT_OF(argument_words); i++)
			call.args[i] = traced.registers[argument_words[i]];
		*denial = (struct denial){syscall_name(call.nr), (pid_t)traced.task.tgid};
		if (denial->name && run_filter(&watch->filter, &call) == DENIED)
			return true;
	}
	return false;
}

static bool next_notified(struct denial_watch *watch, struct denial *denial)
{
	struct pollfd listener = {watch->fd, POLLIN};
	struct seccomp_notif notice = {};

	if (watch->fd < 0 || poll(&listener, 1, 0) <= 0)
		return false;
	if (!(listener.revents & POLLIN)) {
		if (listener.revents & POLLHUP)
			close_fd(&watch->fd);
		return false;
	}
	if (ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return false;
	/* It fails only if the caller has been killed or interrupted meanwhile. */
	ioctl(watch->fd, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){.id = notice.id, .error = -EPERM});
	*denial = (struct denial){syscall_name(notice.data.nr)};
	return denial->name != NULL;
}

bool denial_watch_next(struct denial_watch *watch, struct denial *denial)
{
	return watch->ring.fd >= 0 ? next_traced(watch, denial) : next_notified(watch, denial);
}

uint64_t denial_watch_lost(const struct denial_watch *watch)
{
	const uint32_t first = 0;
	union bpf_attr lookup;
	uint64_t count = 0;

	memset(&lookup, 0, sizeof(lookup));
	lookup.map_fd = watch->lost;
	lookup.key = (uintptr_t)&first;
	lookup.value = (uintptr_t)&count;
	if (watch->lost >= 0)
		bpf(BPF_MAP_LOOKUP_ELEM, lookup);
	return count;
}
