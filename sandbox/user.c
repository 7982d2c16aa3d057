#include "sandbox/user.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/number.h"
#include "runtime/linux/credentials.h"
#include "sandbox/account.h"
#include "sandbox/ids.h"
#include "sandbox/image/image.h"
#include "sandbox/root/root.h"

#define NOBODY 65534
/* So that the cgroup's limit, which is reported, is reached before the rlimit. */
#define SPARE_TASKS 16

/* What it takes to install packages and to switch users. None counts outside the user namespace. */
#define ROOTS_CAPABILITIES                                                      \
	"CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_FSETID CAP_KILL CAP_SETGID " \
	"CAP_SETUID CAP_NET_BIND_SERVICE"

/* Those of the /etc/passwd and /etc/group that a sandbox without an image has. */
static const struct own_account {
	const char *user, *group;
	uint32_t id;
} own_accounts[] = {
	{"root", "root", 0},
	{SANDBOX_USER, SANDBOX_USER, SANDBOX_UID},
	{"nobody", "nogroup", NOBODY},
};

static int find_own_id(const char *word, bool is_group, uint32_t *id, struct error *err)
{
	uint64_t number;

	for_each_in_array(account, own_accounts) {
		*id = account->id;
		if (text_is(word, is_group ? account->group : account->user))
			return 0;
	}
	if (parse_unsigned(word, SANDBOX_IDS - 1, &number) < 0)
		return refuse(err, "\"%s\" is not root, sandbox, %s or a number up to %d", word,
			      is_group ? "nogroup" : "nobody", SANDBOX_IDS - 1);
	*id = number;
	return 0;
}

static int find_own(struct arena *arena, const char *given, struct image_account *account,
		    struct error *err)
{
	char *group = arena_string(arena, given), *user = strsep(&group, ":");

	*account = (struct image_account){.home = SANDBOX_HOME};
	if (find_own_id(user, false, &account->uid, err) < 0)
		return err->code;
	account->gid = account->uid;
	for_each_in_array(own, own_accounts)
		if (own->id == account->uid)
			account->name = own->user;
	return group ? find_own_id(group, true, &account->gid, err) : 0;
}

int sandbox_user_find(struct arena *arena, const struct sandbox_options *options,
		      const struct image *image, const struct added_account *added,
		      struct image_account *account, struct error *err)
{
	const char *usual = image->id ? "0" : SANDBOX_USER;
	const char *given = options->user ?: image->user ?: options->account ?: usual;

	if (text_is(given, options->account)) {
		*account = added->account;
		return 0;
	}
	int result = image->id ? image_find_user(arena, image, given, account, err)
			       : find_own(arena, given, account, err);

	if (result == 0 && MAX(account->uid, account->gid) >= SANDBOX_IDS)
		result = refuse(err, "a sandbox has only the ids up to %d", SANDBOX_IDS - 1);
	return result < 0 ? fail_within(err, options->user ? "--user" : "the image's User") : 0;
}

/* Through a writable --mount, a file's capabilities would be good on the host. */
static bool may_set_file_capabilities(const struct sandbox_options *options)
{
	for_each(mount, options->mounts)
		if (text_is(strrchr(*mount, ':'), ":rw"))
			return false;
	return true;
}

static void make_init_root(struct arena *arena, const struct sandbox_options *options,
			   const struct image_account *account, struct create_request *create)
{
	struct oci_process *process = create->config->process;
	string_list names = split_words(arena, ROOTS_CAPABILITIES);

	if (may_set_file_capabilities(options))
		*array_push(arena, &names) = "CAP_SETFCAP";
	for_each(name, names)
		*array_push(arena, &create->profile->capabilities) = *name;
	process->user = (struct oci_user){};
	*process->capabilities = (struct oci_capabilities){
		.bounding = names, .effective = names, .permitted = names};
	*array_push(arena, &process->env) =
		arena_printf(arena, USER_VARIABLE "=%u:%u", account->uid, account->gid);
}

/* An ordinary user has their own id to give, and for an image perhaps subordinate ones. */
static int map_callers_ids(struct arena *arena, const struct image *image,
			   const struct image_account *account, struct create_request *create,
			   struct error *err)
{
	struct oci_config *config = create->config;
	uint64_t tasks = create->profile->limits.pids;
	struct rlimit present;
	struct stat kernels;

	if (stat("/proc/sys/kernel", &kernels) == 0 && kernels.st_uid == geteuid())
		return refuse(err, "this user namespace maps the caller to the host's root, "
				   "which a sandbox never runs as");
	config_map_user(arena, config, account->uid, geteuid(), getegid());
	config->os.gid_mappings.items->container_id = account->gid;
	if (image->uids.count > 1) {
		config->os.uid_mappings = image->uids;
		config->os.gid_mappings = image->gids;
	}
	/* It is counted for each user namespace, so it stops a fork storm even with no cgroup. */
	if (tasks && getrlimit(RLIMIT_NPROC, &present) == 0) {
		uint64_t most = MIN(tasks + SPARE_TASKS, present.rlim_max);
		*array_push(arena, &config->process->rlimits) =
			(struct oci_rlimit){"RLIMIT_NPROC", most, most};
	}
	return 0;
}

int sandbox_user_apply(struct arena *arena, const struct sandbox_options *options,
		       const struct image *image, const struct image_account *account,
		       struct create_request *create, struct error *err)
{
	struct oci_process *process = create->config->process;
	bool is_root = caller_is_host_root();
	bool has_range = is_root ? options->user || options->account ||
					   create->profile->user_namespace ||
					   sandbox_has_own_root(options)
				 : image->uids.count > 1;

	if (environment_get(&process->env, USER_VARIABLE))
		return refuse(err, "the variable " USER_VARIABLE " is runcage's own; use --user");
	process->user = (struct oci_user){account->uid, account->gid};
	if (has_range || (account->uid == 0 && account->gid == 0))
		make_init_root(arena, options, account, create);
	if (!is_root)
		return map_callers_ids(arena, image, account, create, err);
	return has_range ? sandbox_ids_lease(arena, create, 0, SANDBOX_IDS, err)
			 : sandbox_ids_lease(arena, create, SANDBOX_UID, 1, err);
}

struct oci_user sandbox_user_of(const struct oci_config *config)
{
	const char *given = environment_get(&config->process->env, USER_VARIABLE);
	struct oci_user user = config->process->user;
	char *rest;

	if (given && user.uid == 0) {
		user.uid = strtoul(given, &rest, 10);
		user.gid = strtoul(rest + (*rest == ':'), NULL, 10);
	}
	return user;
}
