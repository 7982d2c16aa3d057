/*
 * A worker that touches an image's files has an overlay of the image as its root, and no other
 * file. So any path or link in a layer means what it will mean in a sandbox, and the kernel writes
 * the whiteouts. The worker is root only in a user namespace, and has no network.
 */
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/linux/namespaces.h"
#include "runtime/linux/seccomp/filter.h"
#include "sandbox/image/puller/puller.h"

/* The host's ids of root's workers. They own no file, and lie above those of sandbox/ids.h. */
#define FIRST_WORKER_ID 0x7fff0000U
/* In the draft. It stays empty, and is also what lies beneath the lowest layer. */
#define EMPTY "empty"

#define TO_UNPACK                                                                                 \
	(1ULL << CAP_CHOWN | 1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_FOWNER | 1ULL << CAP_FSETID | \
	 1ULL << CAP_SETFCAP)

/* No memory can become executable, so libc cannot be led to load a library of the image's. */
static const struct permission for_files[] = {
	{SYS_write},
	{SYS_pwrite64},
	{SYS_lseek},
	{SYS_ftruncate},
	{SYS_openat},
	{SYS_fstat},
	{SYS_newfstatat},
	{SYS_getdents64},
	{SYS_readlinkat},
	{SYS_getcwd},
	{SYS_chdir},
	{SYS_mkdirat},
	{SYS_mknodat},
	{SYS_linkat},
	{SYS_symlinkat},
	{SYS_unlinkat},
	{SYS_utimensat},
	{SYS_fchmodat},
	{SYS_fchownat},
	{SYS_lsetxattr},
	{SYS_llistxattr},
	{SYS_lremovexattr},
	{SYS_mremap},
	{SYS_fcntl, 1, ~0U, F_GETFL},
	{SYS_fcntl, 1, ~0U, F_SETFD},
};

static int die_with_parent(struct error *err)
{
	return prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? fail(err, -errno, "follow its parent") : 0;
}

int jail_enter_empty(struct error *err)
{
	static const struct permission calls[] = {{SYS_write}, {SYS_mremap}};

	return privileges_drop(err) ?: die_with_parent(err) ?: confine(calls, COUNT_OF(calls), err);
}

int jail_make_namespace(struct pull *pull, struct error *err)
{
	const oci_id_map workers = {&(struct oci_id_mapping){0, FIRST_WORKER_ID, IMAGE_IDS}, 1};
	const struct content_record *content = &pull->content;

	pull->user_namespace = content->uids.count
				       ? id_maps_make_namespace(&content->uids, &content->gids, err)
				       : id_maps_make_namespace(&workers, &workers, err);
	return pull->user_namespace < 0 ? pull->user_namespace : 0;
}

int jail_prepare(const struct pull *pull, size_t lower, bool writes, struct jail *jail,
		 struct error *err)
{
	*jail = (struct jail){pull, lower, writes, -1};
	if (mkdirat(pull->draft, EMPTY, 0755) < 0 && errno != EEXIST)
		return fail(err, -errno, "make a folder in %s", pull->catalog.path);
	if (pull->content.uids.count)
		return 0;
	/* Through this mount, the files of the worker's ids get the image's own on disk. */
	jail->tree = mount_clone_mapped(pull->catalog.dir, ".", pull->user_namespace, false);
	if (jail->tree < 0)
		return fail(err, jail->tree, "make an idmapped mount of %s", pull->catalog.path);
	return 0;
}

void jail_close(struct jail *jail)
{
	close_fd(&jail->tree);
}

/*
 * Root mounts the overlay as it will a sandbox's, so that its marks are trusted.overlay.*. What the
 * overlay makes for itself gets the ids of whoever mounted it, and so those have to be mapped ones.
 */
static int enter_catalog_as_root(const struct jail *jail, struct error *err)
{
	const uint64_t all = credentials_grantable();

	if (setgroups(0, NULL) < 0 || unshare(CLONE_NEWNS | CLONE_NEWNET) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount_attach(jail->tree, AT_FDCWD) < 0 || fchdir(jail->tree) < 0)
		return fail(err, -errno, "mount %s", jail->pull->catalog.path);
	setfsgid(FIRST_WORKER_ID);
	setfsuid(FIRST_WORKER_ID);
	if (credentials_set_capabilities(
		    &(struct capability_sets){.effective = all, .permitted = all}) < 0)
		return fail(err, -errno, "keep the capabilities to mount it");
	return 0;
}

static int enter_user_namespace(const struct jail *jail, int others, struct error *err)
{
	if (setns(jail->pull->user_namespace, CLONE_NEWUSER) < 0 || unshare(others) < 0)
		return fail(err, -errno, "make the namespaces to unpack it in");
	return credentials_become_namespace_root(NULL, err) ?: die_with_parent(err);
}

/* By descriptor, since the paths of all layers would not fit into the options. */
static int add_folder(struct buffer *options, const char *lead, const char *path)
{
	int folder = open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);

	buffer_printf(options, "%s/proc/self/fd/%d", lead, folder);
	return folder < 0 ? folder : 0;
}

static int enter_overlay(const struct jail *jail, struct error *err)
{
	const struct pull *pull = jail->pull;
	const char *empty = arena_printf(pull->arena, "%s/" EMPTY, pull->draft_path);
	auto_buffer struct buffer options = {};
	int result = 0;

	buffer_printf(&options, "%s,metacopy=off,index=off,lowerdir",
		      jail->tree < 0 ? "userxattr" : "redirect_dir=off");
	for (size_t i = jail->lower; result == 0 && i > 0; i--)
		result = add_folder(&options, i == jail->lower ? "=" : ":",
				    pull->layers.items[i - 1].path);
	result = result ?: add_folder(&options, jail->lower ? ":" : "=", empty);
	if (jail->writes) {
		const char *upper = pull->layers.items[jail->lower].path;
		const char *work = arena_printf(pull->arena, "%s.work", upper);
		/* Volatile, as all layers are synced together at the end. */
		result = result
				 ?: or_errno(mkdir(upper, 0755))
				 ?: or_errno(mkdir(work, 0700))
				 ?: add_folder(&options, ",volatile,upperdir=", upper)
				 ?: add_folder(&options, ",workdir=", work);
	}
	if (result < 0)
		return fail(err, result, "prepare a layer in %s", pull->catalog.path);
	if (mount("image", empty, "overlay", MS_NODEV | MS_NOSUID | MS_NOEXEC | MS_NOATIME,
		  options.bytes) < 0)
		return fail(err, -errno, "mount an overlay in %s", pull->catalog.path);
	if (chdir(empty) < 0 || chroot(".") < 0)
		return fail(err, -errno, "enter the overlay");
	return 0;
}

static int enter(const struct jail *jail, struct error *err)
{
	/* A new mount namespace takes the working folder along, unlike a descriptor. */
	if (chdir(jail->pull->catalog.path) < 0)
		return fail(err, -errno, "enter %s", jail->pull->catalog.path);
	if (jail->tree < 0)
		return enter_user_namespace(jail, CLONE_NEWNS | CLONE_NEWNET, err)
			       ?: enter_overlay(jail, err);
	return enter_catalog_as_root(jail, err) ?: enter_overlay(jail, err) ?: enter_user_namespace(jail, 0, err);
}

struct jailed_job {
	const struct jail *jail;
	pull_job *job;
	const void *context;
	int file;
};

static int work_in_jail(const void *context, struct outcome *outcome)
{
	const struct jailed_job *work = context;
	const int kept[] = {work->file, outcome->socket};
	struct error *err = &outcome->err;
	const struct capability_sets capabilities = {.effective = TO_UNPACK,
						     .permitted = TO_UNPACK};

	umask(0);
	if (enter(work->jail, err) < 0)
		return err->code;
	if (process_close_others(0, kept, COUNT_OF(kept)) < 0 ||
	    credentials_set_capabilities(&capabilities) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return fail(err, -errno, "drop privileges");
	return confine_calls(for_files, COUNT_OF(for_files), err)
		       ?: work->job(work->context, outcome);
}

int jail_start(const struct jail *jail, pull_job *job, const void *context, int file,
	       struct worker *worker, struct error *err)
{
	const struct fd_list kept = {{jail->tree, jail->pull->user_namespace, file}, 3};

	return pull_start_worker(work_in_jail, &(struct jailed_job){jail, job, context, file}, kept,
				 worker, err);
}
