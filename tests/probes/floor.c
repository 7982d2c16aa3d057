/*
 * floor ROOTFS CGROUP: runs /bin/true with only the kernel's share of a start on cgroup v2.
 *
 * It makes the cgroup, the namespaces, the mounts and the devices of what `runc spec` writes, one
 * after the other, and removes the cgroup. It parses, checks and records nothing, loads no filter
 * and no device rules, and drops no privilege.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <net/if.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) ((call) < 0 ? err(1, "%s", #call) : (void)0)
#define EACH(item, array)                                                                      \
	for (typeof(&*(array)) item = (array); item < (array) + sizeof(array) / sizeof(*item); \
	     item++)
#define INERT (MS_NOSUID | MS_NOEXEC | MS_NODEV)

static const struct {
	const char *path, *type;
	unsigned long flags;
	const char *options;
} mounts[] = {
	{"proc", "proc", 0, NULL},
	{"dev", "tmpfs", MS_NOSUID | MS_STRICTATIME, "mode=755,size=65536k"},
	{"dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,gid=5"},
	{"dev/shm", "tmpfs", INERT, "mode=1777,size=65536k"},
	{"dev/mqueue", "mqueue", INERT, NULL},
	{"sys", "sysfs", INERT | MS_RDONLY, NULL},
	{"sys/fs/cgroup", "cgroup2", INERT | MS_RDONLY, NULL},
};
static const struct {
	const char *path;
	unsigned major, minor;
} devices[] = {{"dev/null", 1, 3},   {"dev/zero", 1, 5},    {"dev/full", 1, 7},
	       {"dev/random", 1, 8}, {"dev/urandom", 1, 9}, {"dev/tty", 5, 0}};
static const char *const readonly[] = {"proc/bus", "proc/fs", "proc/irq", "proc/sys",
				       "proc/sysrq-trigger"};
static const char *const masked[] = {"proc/acpi",	 "proc/asound",	       "proc/kcore",
				     "proc/keys",	 "proc/latency_stats", "proc/timer_list",
				     "proc/timer_stats", "proc/sched_debug",   "sys/firmware",
				     "proc/scsi"};

static void make_mounts(const char *rootfs)
{
	struct stat status;

	CHECK(mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL));
	CHECK(mount(rootfs, rootfs, NULL, MS_BIND | MS_REC, NULL));
	CHECK(chdir(rootfs));
	EACH(one, mounts)
	{
		mkdir(one->path, 0755);
		CHECK(mount(one->type, one->path, one->type, one->flags, one->options));
	}
	EACH(one, devices)
	CHECK(mknod(one->path, S_IFCHR | 0666, makedev(one->major, one->minor)));
	EACH(path, readonly)
	if (mount(*path, *path, NULL, MS_BIND | MS_REC, NULL) == 0)
		CHECK(mount(NULL, *path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	EACH(path, masked)
	if (stat(*path, &status) == 0)
		CHECK(S_ISDIR(status.st_mode) ? mount("tmpfs", *path, "tmpfs", MS_RDONLY, NULL)
					      : mount("dev/null", *path, NULL, MS_BIND, NULL));
	CHECK(mount(NULL, ".", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	CHECK(syscall(SYS_pivot_root, ".", "."));
	CHECK(umount2(".", MNT_DETACH));
}

int main(int argc, char **argv)
{
	struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	struct clone_args args = {
		.flags = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS |
			 CLONE_NEWCGROUP | CLONE_INTO_CGROUP,
		.exit_signal = SIGCHLD,
	};
	int status;

	if (argc != 3)
		errx(125, "usage: floor ROOTFS CGROUP");
	CHECK(mkdir(argv[2], 0755));
	args.cgroup = open(argv[2], O_PATH | O_CLOEXEC);
	long child = syscall(SYS_clone3, &args, sizeof(args));
	if (child == 0) {
		CHECK(ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFFLAGS,
			    &loopback));
		make_mounts(argv[1]);
		CHECK(execl("/bin/true", "true", NULL));
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(1, "run the container");
	CHECK(rmdir(argv[2]));
	return status != 0;
}
