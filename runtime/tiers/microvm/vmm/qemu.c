/* The machine's hardware, and the life of the two programs that are it. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define KERNEL_OPTIONS \
	"console=ttyS0 quiet loglevel=1 panic=-1 reboot=t cryptomgr.notests no_timer_check tsc=reliable pci=off"
#define END_WITHIN_MS 1000
#define CALIBRATION_US 2000

struct machine machine = {-1, -1};

/* How the one that has ended did, or empty. */
static char ending[64];

#ifdef __x86_64__
#define read_counter() __builtin_ia32_rdtsc()
#else
#define read_counter() 0ULL
#endif

/* The reading that the fewest ticks have passed around. */
static void read_clocks(uint64_t *ticks, uint64_t *nanoseconds)
{
	uint64_t least = UINT64_MAX;
	struct timespec now;

	for (int i = 0; i < 8; i++) {
		uint64_t before = read_counter();
		clock_gettime(CLOCK_MONOTONIC, &now);
		uint64_t passed = read_counter() - before;
		if (passed >= least)
			continue;
		least = passed;
		*ticks = before + passed / 2;
		*nanoseconds = now.tv_sec * 1000000000ULL + now.tv_nsec;
	}
}

/* An emulated guest reads the host's time stamp counter, and is too slow to measure its rate. */
static uint64_t counter_khz(void)
{
	uint64_t ticks[2] = {}, nanoseconds[2] = {};

	read_clocks(&ticks[0], &nanoseconds[0]);
	usleep(CALIBRATION_US);
	read_clocks(&ticks[1], &nanoseconds[1]);
	return (uint64_t)(1e6 * (double)(ticks[1] - ticks[0]) /
			  (double)(nanoseconds[1] - nanoseconds[0]));
}

/* All that differs between KVM and emulation. */
static void add_accelerator(struct arena *arena, struct helper *qemu)
{
	const char *options = KERNEL_OPTIONS;

	if (settings.is_emulated) {
		/* With a thread each, one processor can go on with code that the kernel has patched
		 * on another. */
		helper_add_words(
			arena, qemu,
			"-accel tcg,thread=single,tb-size=64 -cpu Westmere,-spec-ctrl,+rdrand");
		options = arena_printf(arena, "%s mitigations=off tsc_early_khz=%" PRIu64, options,
				       counter_khz());
	} else {
		helper_add_words(
			arena, qemu,
			arena_printf(arena,
				     "-add-fd fd=%d,set=1 -accel kvm,device=/dev/fdset/1 -cpu host",
				     MACHINE_FD_KVM));
		qemu->fds.fds[qemu->fds.count++] = MACHINE_FD_KVM;
	}
	*array_push(arena, &qemu->words) = "-append";
	*array_push(arena, &qemu->words) = options;
}

/* Its devices are a serial line for the kernel's last words, the agent's port, and the files. */
static pid_t start_qemu(struct arena *arena, int console, int port, int monitor, int files,
			bool awaits_state)
{
	struct helper qemu = {.fds = {{machine.memory, port, monitor, files}, 4},
			      .id = settings.qemu_id};

	*array_push(arena, &qemu.words) = settings.qemu;
	*array_push(arena, &qemu.words) = "-bios";
	*array_push(arena, &qemu.words) = settings.firmware;
	*array_push(arena, &qemu.words) = "-L";
	*array_push(arena, &qemu.words) =
		path_clean(arena, arena_printf(arena, "%s/..", settings.firmware));
	helper_add_words(
		arena, &qemu,
		arena_printf(
			arena,
			"-nodefaults -no-user-config -display none -no-reboot "
			"-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny "
			"-machine microvm,pit=on,pic=on,memory-backend=memory -smp %u -m %" PRIu64
			"B "
			"-object memory-backend-file,id=memory,size=%" PRIu64
			",mem-path=/proc/self/fd/%d,share=on "
			"-global virtio-mmio.force-legacy=false "
			"-kernel " MACHINE_KERNEL " -initrd " MACHINE_INITRD " "
			"-add-fd fd=%d,set=0 -chardev file,id=console,path=/dev/fdset/0,append=on -serial chardev:console "
			"-chardev socket,id=monitor,fd=%d -mon monitor,mode=control "
			"-chardev socket,id=port,fd=%d -device virtio-serial-device,max_ports=2 "
			"-device virtserialport,chardev=port,nr=1 "
			"-chardev socket,id=files,fd=%d -device vhost-user-fs-device,chardev=files,tag=" MACHINE_SHARE_TAG,
			settings.processors, settings.memory, settings.memory, machine.memory,
			console, monitor, port, files));
	qemu.fds.fds[qemu.fds.count++] = console;
	add_accelerator(arena, &qemu);
	if (awaits_state)
		helper_add_words(arena, &qemu, "-incoming defer");
	pid_t pid = or_errno(fork());
	if (pid == 0)
		helper_execute(arena, &qemu, console);
	return pid;
}

int machine_make_memory(struct error *err)
{
	*ending = '\0';
	machine.memory = memfd_create("guest", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (machine.memory < 0 || ftruncate(machine.memory, (off_t)settings.memory) < 0 ||
	    fcntl(machine.memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return fail(err, -errno, "make the microVM's memory");
	return 0;
}

static int make_pair(int *ours)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return or_errno(-1);
	*ours = ends[0];
	return ends[1];
}

int machine_start(bool awaits_state, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_close int port = -1;
	auto_close int console = console_open();
	auto_close int their_port = console < 0 ? console : make_pair(&port);
	auto_close int monitor = their_port < 0 ? their_port : make_pair(&machine.monitor);
	auto_close int files =
		monitor < 0 ? monitor : virtiofsd_start(&arena, console, &machine.virtiofsd);

	if (files < 0)
		return fail_saying(err, files, "start virtiofsd: %s",
				   *console_last_line() ? console_last_line() : strerror(-files));
	machine.qemu = start_qemu(&arena, console, their_port, monitor, files, awaits_state);
	return machine.qemu < 0 ? fail(err, machine.qemu, "start QEMU") : take_fd(&port);
}

static void end_helper(pid_t *pid)
{
	if (*pid > 0 && kill(*pid, SIGKILL) == 0)
		waitpid(*pid, NULL, 0);
	*pid = 0;
}

void machine_stop(void)
{
	end_helper(&machine.qemu);
	end_helper(&machine.virtiofsd);
	close_fd(&machine.memory);
	close_fd(&machine.monitor);
}

static void note_ending(const char *name, int status)
{
	if (*ending)
		return;
	if (WIFSIGNALED(status))
		snprintf(ending, sizeof(ending), "%s was killed by SIG%s", name,
			 sigabbrev_np(WTERMSIG(status)) ?: "?");
	else if (status)
		snprintf(ending, sizeof(ending), "%s failed", name);
	else
		snprintf(ending, sizeof(ending), "its kernel has halted");
}

bool machine_reap(void)
{
	bool has_ended = false;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		pid_t *known = pid == machine.qemu ? &machine.qemu : &machine.virtiofsd;
		if (pid != *known)
			continue;
		*known = 0;
		has_ended = true;
		/* virtiofsd leaves with QEMU. */
		if (known == &machine.qemu || status)
			note_ending(known == &machine.qemu ? "QEMU" : "virtiofsd", status);
	}
	return has_ended;
}

const char *machine_explain(const char *fallback)
{
	static char text[300];
	struct pollfd monitor = {machine.monitor, POLLRDHUP};

	/* Its sockets close before it has ended. */
	if (machine.qemu > 0 && poll(&monitor, 1, 0) > 0) {
		auto_close int qemu = process_open_pid(machine.qemu);
		wait_readable(qemu, clock_now_ms() + END_WITHIN_MS);
	}
	machine_reap();
	if (*console_panic())
		return console_panic();
	if (!*ending || !*console_last_line() || strstr(ending, "SIG"))
		return *ending ? ending : fallback;
	snprintf(text, sizeof(text), "%s: %s", ending, console_last_line());
	return text;
}
