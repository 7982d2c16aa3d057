/* The machine's hardware, and the two programs that are it. */
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "runtime/linux/credentials.h"
#include "runtime/tiers/microvm/vmm/vmm.h"

#define FILES_SOCKET MACHINE_RUN "/files"
#define KERNEL_OPTIONS \
	"console=ttyS0 quiet loglevel=1 panic=-1 reboot=t cryptomgr.notests no_timer_check tsc=reliable pci=off"
#define END_WITHIN_MS 1000
#define CALIBRATION_US 2000

struct machine machine = {-1, -1};

/* How the one that has ended did, or empty. */
static char ending[64];

struct helper {
	string_list words;
	/* It keeps these, under their numbers. */
	struct fd_list fds;
	uint64_t capabilities;
	/* Unless 0, its user and group. */
	uint32_t id;
};

static _Noreturn void become(struct arena *arena, const struct helper *helper, int console)
{
	const uint64_t held = helper->capabilities;
	const uint32_t id = helper->id;
	int result = process_set_streams((const int[]){console, console, console});

	for (size_t i = 0; i < helper->fds.count; i++)
		result = result ?: or_errno(fcntl(helper->fds.fds[i], F_SETFD, 0));
	/* Away from the terminal, and from the signals for the workload. */
	setsid();
	if (id &&
	    (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0))
		result = -errno;
	result = result
			 ?: credentials_set_capabilities(
				    &(struct capability_sets){held, held, held, held});
	process_reset_signals();
	if (result == 0)
		result = or_errno(execve(helper->words.items[0],
					 string_list_vector(arena, &helper->words),
					 (char *[]){NULL}));
	dprintf(console, "%s: %s\n", helper->words.items[0], strerror(-result));
	_exit(127);
}

static pid_t spawn(struct arena *arena, const struct helper *helper, int console)
{
	pid_t pid = or_errno(fork());

	if (pid == 0)
		become(arena, helper, console);
	return pid;
}

static void add_words(struct arena *arena, string_list *list, const char *text)
{
	const string_list words = split_words(arena, text);

	for_each(word, words)
		*array_push(arena, list) = *word;
}

/* As root, it insists on each of its usual capabilities that it is not told to do without. */
static const char *lacking_capabilities(struct arena *arena)
{
	static const struct {
		int number;
		const char *name;
	} usual[] = {{CAP_CHOWN, "chown"},    {CAP_DAC_OVERRIDE, "dac_override"},
		     {CAP_FOWNER, "fowner"},  {CAP_FSETID, "fsetid"},
		     {CAP_SETGID, "setgid"},  {CAP_SETUID, "setuid"},
		     {CAP_SETFCAP, "setfcap"}};
	const char *option = "--modcaps=-mknod";

	for_each_in_array(capability, usual)
		if (!(settings.capabilities >> capability->number & 1))
			option = arena_printf(arena, "%s:-%s", option, capability->name);
	return option;
}

/* Returns a connection to it. It needs no sandbox of its own, as the container is one. */
static int start_virtiofsd(struct arena *arena, int console)
{
	auto_close int listener = unix_listen(FILES_SOCKET, SOCK_STREAM);
	auto_close int connection =
		listener < 0 ? listener : unix_connect(FILES_SOCKET, SOCK_STREAM);
	struct helper virtiofsd = {.fds = {{listener}, 1}, settings.capabilities};

	unlink(FILES_SOCKET);
	if (connection < 0)
		return connection;
	*array_push(arena, &virtiofsd.words) = settings.virtiofsd;
	add_words(arena, &virtiofsd.words,
		  arena_printf(arena,
			       "--fd=%d --shared-dir=" MACHINE_SHARE
			       " --sandbox=none --rlimit-nofile=0 "
			       "--inode-file-handles=never --xattr --killpriv-v2 --log-level=error "
			       "--migration-on-error=guest-error %s",
			       listener, lacking_capabilities(arena)));
	machine.virtiofsd = spawn(arena, &virtiofsd, console);
	return machine.virtiofsd < 0 ? machine.virtiofsd : take_fd(&connection);
}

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
		add_words(arena, &qemu->words,
			  "-accel tcg,thread=single,tb-size=64 -cpu Westmere,-spec-ctrl,+rdrand");
		options = arena_printf(arena, "%s mitigations=off tsc_early_khz=%" PRIu64, options,
				       counter_khz());
	} else {
		add_words(
			arena, &qemu->words,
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
	add_words(
		arena, &qemu.words,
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
		add_words(arena, &qemu.words, "-incoming defer");
	return spawn(arena, &qemu, console);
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
	auto_close int files = monitor < 0 ? monitor : start_virtiofsd(&arena, console);

	machine.qemu =
		files < 0 ? files
			  : start_qemu(&arena, console, their_port, monitor, files, awaits_state);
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

static bool reap(pid_t *pid, const char *name)
{
	int status;

	if (*pid <= 0 || waitpid(*pid, &status, WNOHANG) <= 0)
		return false;
	*pid = 0;
	/* virtiofsd leaves with QEMU. */
	if (*ending || (pid == &machine.virtiofsd && status == 0))
		return true;
	if (WIFSIGNALED(status))
		snprintf(ending, sizeof(ending), "%s was killed by SIG%s", name,
			 sigabbrev_np(WTERMSIG(status)) ?: "?");
	else if (status)
		snprintf(ending, sizeof(ending), "%s failed", name);
	else
		snprintf(ending, sizeof(ending), "its kernel has halted");
	return true;
}

bool machine_reap(void)
{
	bool has_ended = reap(&machine.virtiofsd, "virtiofsd");

	return reap(&machine.qemu, "QEMU") || has_ended;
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
