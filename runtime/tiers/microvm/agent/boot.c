/* From the initrd to a kernel that has its drivers, the host's files, the time and entropy. */
#include <linux/random.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "runtime/linux/network.h"
#include "runtime/linux/procfs.h"
#include "runtime/tiers/microvm/agent/agent.h"

/* MODULE_INIT_COMPRESSED_FILE, from Linux 5.17 on. */
#define IS_COMPRESSED 4
#define PORT_WITHIN_MS 30000
#define CLOCK_TOLERANCE_MS 1000

static int load_modules(struct error *err)
{
	char name[32], start[4];

	for (int turn = 1;; turn++) {
		snprintf(name, sizeof(name), MACHINE_MODULE, turn);
		auto_close int module = open_at(AT_FDCWD, name, O_RDONLY);
		if (module == -ENOENT)
			return 0;
		bool is_plain = pread(module, start, 4, 0) == 4 && memcmp(start, "\177ELF", 4) == 0;
		if (syscall(SYS_finit_module, module, "", is_plain ? 0 : IS_COMPRESSED) < 0)
			return fail(err, -errno, "load the kernel's %s", name);
	}
}

/* A root cannot be pivoted away from the initrd itself, but from a mount on top of it. The
 * first mount becomes read-only, and with it the way through /proc to this program. */
static int cover_initrd(struct error *err)
{
	if (mkdir("/top", 0700) < 0 || mount("/", "/top", NULL, MS_BIND, NULL) < 0 ||
	    mount(NULL, "/", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL) < 0 ||
	    chdir("/top") < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
		return fail(err, -errno, "leave the initrd");
	return 0;
}

static int mount_all(struct error *err)
{
	static const struct {
		const char *source, *path, *type;
	} mounts[] = {
		{"dev", "/dev", "devtmpfs"},
		{"proc", "/proc", "proc"},
		{"sys", "/sys", "sysfs"},
		{"cgroup", "/sys/fs/cgroup", "cgroup2"},
		{MACHINE_SHARE_TAG, MACHINE_SHARE, "virtiofs"},
	};

	for_each_in_array(one, mounts) {
		mkdir(one->path, 0755);
		if (mount(one->source, one->path, one->type, 0, NULL) < 0)
			return fail(err, -errno, "mount %s", one->path);
	}
	return 0;
}

/* The driver learns of it a moment after it has been loaded. Its first number is the device's. */
static int open_port(struct error *err)
{
	for (int64_t deadline = clock_now_ms() + PORT_WITHIN_MS; clock_now_ms() < deadline;
	     usleep(1000))
		for (int device = 0; device < 2; device++) {
			int port = open_at(AT_FDCWD, device ? "/dev/vport1p1" : "/dev/vport0p1",
					   O_RDWR | O_NONBLOCK);
			/* Until it knows that the host is there too, a read finds the end. */
			if (port >= 0 && read(port, &(char){0}, 1) < 0)
				return port;
			close_fd(&port);
		}
	return fail(err, -ETIMEDOUT, "open the serial port");
}

/* Only a hardened workload expects the low ports, and no other is harmed by them here. */
static int bring_up_loopback(struct error *err)
{
	auto_close int proc = procfs_open(err);

	return proc < 0 ? proc
			: network_set_up(proc, (struct network_setup){.low_ports = true}, err);
}

int boot(struct error *err)
{
	if (load_modules(err) < 0 || cover_initrd(err) < 0 || mount_all(err) < 0 ||
	    bring_up_loopback(err) < 0)
		return err->code;
	/* The machine is hardly larger than the limit, which is to count only what is touched. */
	write_value_at(AT_FDCWD, "/proc/sys/vm/overcommit_memory", "1");
	return open_port(err);
}

static int set_clock(int64_t wall_ms)
{
	return clock_settime(CLOCK_REALTIME,
			     &(struct timespec){wall_ms / 1000, wall_ms % 1000 * 1000000});
}

/* Only forwards: the note may have been waiting. */
void clock_follow_host(int64_t wall_ms)
{
	if (wall_ms - clock_wall_ms() > CLOCK_TOLERANCE_MS)
		set_clock(wall_ms);
}

int take_present(const struct present *present, struct error *err)
{
	struct {
		int bits, size;
		uint8_t bytes[sizeof(present->entropy)];
	} seed = {8 * sizeof(seed.bytes), sizeof(seed.bytes)};
	auto_close int random = open_at(AT_FDCWD, "/dev/random", O_WRONLY);

	memcpy(seed.bytes, present->entropy, sizeof(seed.bytes));
	if (ioctl(random, RNDADDENTROPY, &seed) < 0 || ioctl(random, RNDRESEEDCRNG) < 0)
		return fail(err, -errno, "seed the kernel's random numbers");
	if (set_clock(present->wall_ms) < 0 ||
	    (*present->host_name &&
	     sethostname(present->host_name, strlen(present->host_name)) < 0))
		return fail(err, -errno, "set the time and the host name");
	/* The workload inherits it, as it would the caller's. */
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){present->max_files, present->max_files});
	cache_keep_within(present->max_files);
	return 0;
}
