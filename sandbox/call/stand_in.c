/*
 * The guest's own code, run on the host as the sandbox's user, for one request. It serves the files
 * of a guest that has not started or has died, and stands in front of an init with no door.
 */
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/loop.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/namespaces.h"
#include "sandbox/call/call.h"
#include "sandbox/call/old_init.h"
#include "sandbox/guest/folder.h"
#include "sandbox/user.h"

struct stand_in_job {
	int workspace, stream, old_door;
	const struct oci_config *config;
};

/* What root inside has over its files. */
#define OVER_FILES (1ULL << CAP_CHOWN | 1ULL << CAP_DAC_OVERRIDE | 1ULL << CAP_FOWNER)

/* In a user namespace like the sandbox's, which may be gone. */
static int become_inside(const struct oci_linux *os, struct oci_user user, struct error *err)
{
	const uint64_t kept = user.uid == 0 ? OVER_FILES : 0;
	const struct capability_sets sets = {.effective = kept, .permitted = kept};
	auto_close int users = id_maps_make_namespace(&os->uid_mappings, &os->gid_mappings, err);

	if (users < 0 || setns(users, CLONE_NEWUSER) < 0 ||
	    setresgid(user.gid, user.gid, user.gid) < 0 ||
	    setresuid(user.uid, user.uid, user.uid) < 0 ||
	    credentials_set_capabilities(&sets) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -EPERM;
	return 0;
}

static int become_its_user(const struct oci_config *config, struct error *err)
{
	const struct oci_user *user = &config->process->user;
	bool is_root = caller_is_host_root();

	if (is_root && setgroups(0, NULL) < 0)
		return -EPERM;
	if (user->uid == 0 && config->os.uid_mappings.count)
		return become_inside(&config->os, sandbox_user_of(config), err);
	if (is_root && (setgid(plan_host_id(&config->os.gid_mappings, user->gid)) < 0 ||
			setuid(plan_host_id(&config->os.uid_mappings, user->uid)) < 0))
		return -EPERM;
	return privileges_drop(err);
}

static void stand_in(void *context, int caller)
{
	const struct stand_in_job *job = context;
	sigset_t all;

	(void)caller;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	umask(0022);
	if (become_its_user(job->config, &(struct error){}) < 0)
		return;
	folder_hold(job->workspace);
	serve_prepare(old_init_runner(job->old_door));
	serve_stream(job->stream);
	while (serve_is_busy())
		loop_turn();
}

int stand_in_start(const struct guest *guest, struct exchange *exchange, struct error *err)
{
	bool runs_something = exchange->request.kind <= REQUEST_CELL;
	auto_close int door = runs_something ? old_init_open_door(guest->container) : -1;
	int ends[2];

	if (runs_something && door < 0)
		return fail(err, door, "reach session %s", guest->container->id);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return fail(err, -errno, "connect to the workspace");
	auto_close int ours = ends[0], theirs = ends[1];
	auto_close int top = exchange->request.flags & FROM_ROOT
				     ? container_open_path(guest->container, "/", err)
				     : meter_open_workspace(&guest->meter);
	if (top < 0 && exchange->request.flags & FROM_ROOT)
		return top;
	struct stand_in_job context = {top, theirs, door, guest->container->config};
	const struct job job = {stand_in, &context, {{top < 0 ? -1 : top, theirs, door}, 3}};
	return worker_start(&job, &exchange->stand_in, err) ?: take_fd(&ours);
}
