#include <dlfcn.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/program.h"
#include "cli/output.h"
#include "cli/trial.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/credentials.h"

struct doctor_options {
	bool json;
};

struct examination {
	const struct invocation *call;
	struct arena *arena;
	struct trial *trial;
	/* Its code is 0 if the trial container runs. */
	struct error trial_failure;
};

/* `advice` is NULL when all is well. */
struct finding {
	const char *detail;
	const char *advice;
};

static struct finding check_kernel(struct examination *exam)
{
	struct utsname system = {};
	char *rest;

	uname(&system);
	unsigned long major = strtoul(system.release, &rest, 10);
	unsigned long minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;
	return (struct finding){arena_printf(exam->arena, "Linux %s", system.release),
				major * 100 + minor >= 515 ? NULL
							   : "upgrade to Linux 5.15 or later"};
}

static struct finding check_containers(struct examination *exam)
{
	if (exam->trial_failure.code == 0)
		return (struct finding){"one was started under the profile untrusted"};
	return (struct finding){exam->trial_failure.message,
				"see to whatever else is missing here first"};
}

static struct finding check_cgroups(struct examination *exam)
{
	static const char *const layouts[] = {
		[CGROUP_LEGACY] = "v1", [CGROUP_HYBRID] = "v1 beside v2", [CGROUP_UNIFIED] = "v2"};
	const struct record *record = &exam->trial->container.record;
	const char *missing = "";

	if (exam->trial_failure.code != 0)
		return (struct finding){
			"not tried, since no container starts",
			"mount /sys/fs/cgroup writable, with the controllers cpu, memory and pids"};
	for_each(name, record->unenforced)
		missing = arena_printf(exam->arena, "%s%s%s", missing, *missing ? ", " : "", *name);
	if (!*missing)
		return (struct finding){arena_printf(exam->arena,
						     "%s; limits on memory, CPU and tasks hold",
						     layouts[record->cgroup.layout])};
	return (struct finding){
		arena_printf(exam->arena, "%s; no limit holds on %s",
			     layouts[record->cgroup.layout], missing),
		text_is(missing, "swap")
			? "use a kernel that counts swap by cgroup (before Linux 6.1, boot with swapaccount=1), or turn swap off"
			: "be root, or use cgroup v2 and give systemd's user@.service Delegate=cpu memory pids"};
}

static struct finding check_user_namespaces(struct examination *exam)
{
	auto_close int child = -1;
	pid_t pid = process_clone(CLONE_NEWUSER, -1, &child);

	/* Ubuntu's AppArmor lets the clone succeed, and then denies every capability. */
	if (pid == 0)
		_exit(unshare(CLONE_NEWUTS) < 0 ? errno : 0);
	if (pid < 0)
		return (struct finding){
			arena_printf(exam->arena, "none can be made: %s", strerror(-pid)),
			"see the sysctls user.max_user_namespaces, kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns"};
	int status = process_reap(child);
	if (status != 0)
		return (struct finding){
			arena_printf(exam->arena,
				     "one was made, but its capabilities are of no use: %s",
				     strerror(abs(status))),
			"where AppArmor denies them, as on Ubuntu 24.04, install the profile in " DOCDIR
			"/examples/apparmor; see runcage-doctor(1)"};
	if (!caller_is_host_root() && !program_find(exam->arena, "newuidmap"))
		return (struct finding){"one was made, but it can have only one user",
					"install newuidmap (package uidmap or shadow-utils)"};
	return (struct finding){"one was made"};
}

static struct finding check_profiles(struct examination *exam)
{
	const string_list folders = profile_folders();
	const char *where = "", *file;
	struct profile profile;
	struct error err;

	for_each(folder, folders)
		where = arena_printf(exam->arena, "%s%s%s", where, *where ? " and " : "", *folder);
	if (profile_folders_find(exam->arena, "default", &file, &err) < 0 ||
	    profile_load(exam->arena, NULL, &profile, &err) < 0)
		return (struct finding){
			arena_printf(exam->arena, "read from %s; %s", where, err.message),
			"mend the default profile; until then only --profile starts a container"};
	return (struct finding){arena_printf(exam->arena, "read from %s; the default is %s", where,
					     file ?: profile.name)};
}

static struct finding check_seccomp(struct examination *exam)
{
	uint32_t action = SECCOMP_RET_ERRNO;

	(void)exam;
	if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) < 0)
		return (struct finding){"the kernel has no filters",
					"use a kernel with CONFIG_SECCOMP_FILTER"};
	if (!dlopen("libseccomp.so.2", RTLD_LAZY))
		return (struct finding){"a config's own filter cannot be compiled",
					"install libseccomp 2.5 or later"};
	return (struct finding){"the kernel has filters, and libseccomp is installed"};
}

static struct finding check_labels(struct examination *exam)
{
	char value[8];

	(void)exam;
	if (read_value_at(AT_FDCWD, "/sys/fs/selinux/enforce", value, sizeof(value)) == 0)
		return text_is(value, "1")
			       ? (struct finding){"SELinux, enforcing"}
			       : (struct finding){"SELinux, but permissive", "run `setenforce 1`"};
	if (read_value_at(AT_FDCWD, "/sys/module/apparmor/parameters/enabled", value,
			  sizeof(value)) == 0 &&
	    text_is(value, "Y"))
		return (struct finding){"AppArmor"};
	return (struct finding){
		"neither SELinux nor AppArmor is on",
		"boot with one of them to use a config's labels; no profile needs them"};
}

static int hibernate_and_resume(struct container *container, const char *criu, struct error *err)
{
	int result = container_pause(container, PAUSE_BY_HIBERNATING, criu, err)
			     ?: container_resume(container, criu, err);

	if (result == 0 && container_status(container) != STATUS_RUNNING)
		return fail_saying(err, -ESRCH, "the restored process died at once");
	return result;
}

static struct finding check_criu(struct examination *exam)
{
	static const char advice[] =
		"install CRIU 4.1 or later, with tar and gzip, or name one with --criu; until then `pause` freezes";
	struct criu_call call = {exam->arena, .request = CRIU__REQUEST__INIT, .log = -1};
	struct error err;

	call.request.kind = CRIU__KIND__VERSION;
	if (!caller_is_host_root())
		return (struct finding){
			"it needs the host's root",
			"be root to hibernate, checkpoint and restore; until then `pause` freezes"};
	if (criu_locate(exam->arena, exam->call->global->criu, &call.program, &err) < 0 ||
	    criu_run(&call, &err) < 0)
		return (struct finding){arena_string(exam->arena, err.message), advice};
	const char *which = arena_printf(exam->arena, "%s %d.%d", call.program, call.major_version,
					 call.minor_version);
	if (exam->trial_failure.code != 0)
		return (struct finding){arena_printf(exam->arena, "%s was not tried", which),
					"get a container to start first"};
	if (hibernate_and_resume(&exam->trial->container, call.program, &err) == 0)
		return (struct finding){
			arena_printf(exam->arena, "%s dumped and restored a container", which)};
	/* The log goes with the trial. */
	criu_forget_log(&err);
	return (struct finding){arena_printf(exam->arena, "%s: %s", which, err.message), advice};
}

static struct finding check_tier(struct examination *exam, enum profile_isolation isolation)
{
	const struct tier *tier = tiers[isolation];
	struct arena *arena = exam->arena;
	const char *advice = arena_printf(arena, "%s to use --isolation %s; nothing else needs it",
					  tier->advice, tier->name);
	const char *path = program_find(arena, tier->program);
	struct error err;

	if (!path)
		return (struct finding){
			arena_printf(arena, "there is no program %s", tier->program), advice};
	if (!caller_is_host_root())
		return (struct finding){
			"it needs the host's root",
			arena_printf(arena, "be root to use --isolation %s", tier->name)};
	if (exam->trial_failure.code != 0)
		return (struct finding){arena_printf(arena, "%s was not tried", path),
					"get a container to start first"};
	if (trial_run(exam->call, isolation, &err) < 0)
		return (struct finding){arena_printf(arena, "%s: %s", path, err.message), advice};
	return (struct finding){arena_printf(arena, "%s ran a program under load", path)};
}

static const struct {
	const char *name;
	struct finding (*check)(struct examination *exam);
} checks[] = {
	{"kernel", check_kernel},   {"containers", check_containers},
	{"cgroups", check_cgroups}, {"user namespaces", check_user_namespaces},
	{"seccomp", check_seccomp}, {"labels", check_labels},
	{"CRIU", check_criu},	    {"profiles", check_profiles},
};

static void add_finding(struct arena *arena, const char *name, struct finding finding,
			struct json *report, string_list *cells)
{
	struct json *entry = json_add(arena, report, name, JSON_OBJECT);
	const char *const rows[] = {name,
				    finding.advice ? "no" : "yes",
				    finding.detail,
				    "",
				    "",
				    arena_printf(arena, "To get it: %s", finding.advice ?: "")};

	json_add_bool(arena, entry, "ok", !finding.advice);
	json_add_text(arena, entry, "detail", finding.detail);
	json_add_text(arena, entry, "advice", finding.advice);
	for (size_t i = 0; i < (finding.advice ? 6U : 3U); i++)
		*array_push(arena, cells) = rows[i];
}

static int run_doctor(const struct invocation *call, struct error *err)
{
	const struct doctor_options *options = call->options;
	auto_trial struct trial trial = NO_TRIAL;
	struct examination exam = {call, call->arena, &trial};
	struct json *report = json_add(call->arena, NULL, NULL, JSON_OBJECT);
	string_list cells = {};

	/* What the trial would warn of is in the findings. */
	warning_set_handler(NULL);
	/* It ends soon, and has to remove the trial. */
	interrupts_hold();
	exam.trial_failure.code = trial_start(call, &trial, &exam.trial_failure);
	for_each_in_array(entry, checks)
		add_finding(call->arena, entry->name, entry->check(&exam), report, &cells);
	for (int i = 0; tiers[i]; i++)
		if (tiers[i]->program)
			add_finding(call->arena, tiers[i]->title, check_tier(&exam, i), report,
				    &cells);
	int result = options->json ? print_json(report, JSON_INDENTED, err)
				   : print_table(&cells, 3, err);
	return result < 0 ? result : exam.trial_failure.code != 0;
}

static const struct option_spec option_specs[] = {
	OPTION(FLAG, struct doctor_options, json, "json", 0, NULL, "print the findings as JSON"),
	{},
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Say what this host can do, and how to get what is missing",
	.details =
		"It starts a container, has CRIU dump and restore it, and tries each tier.\nThe exit status is 1 if no container starts.",
	.options = option_specs,
	.options_size = sizeof(struct doctor_options),
	.run = run_doctor,
};
