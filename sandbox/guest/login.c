/* The guest is static, so it reads the two files itself, and no name service is asked. */
#include "sandbox/guest/login.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/text.h"
#include "sandbox/user.h"

#define MAX_TABLE_BYTES (4 << 20)
#define MAX_GROUPS 1024

static const char *own_user;
static bool has_image;

bool login_can_change(void)
{
	return own_user;
}

/* By way of memory, as the workload may have put a FIFO or an endless file in its place. */
static FILE *open_table(struct arena *arena, const char *path)
{
	auto_close int file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	auto_buffer struct buffer text = {};

	if (file < 0 || read_all(file, MAX_TABLE_BYTES, &text) < 0 || !text.size)
		return NULL;
	return fmemopen(arena_copy(arena, text.bytes, text.size), text.size, "r");
}

static bool parse_id(const char *text, uint32_t *id)
{
	uint64_t number;

	if (parse_unsigned(text, UINT32_MAX, &number) < 0)
		return false;
	*id = number;
	return true;
}

static bool find_user(struct arena *arena, const char *user, struct login *login)
{
	FILE *table = open_table(arena, "/etc/passwd");
	bool is_number = parse_id(user, &login->uid);

	for (struct passwd *line; !login->name && table && (line = fgetpwent(table));)
		if (is_number ? line->pw_uid == login->uid : text_is(line->pw_name, user))
			*login = (struct login){line->pw_uid, line->pw_gid,
						.name = arena_string(arena, line->pw_name),
						.home = arena_string(arena, line->pw_dir ?: "")};
	if (table)
		fclose(table);
	/* As for the sandbox's own user. Images count on Docker's choice. */
	if (!login->name)
		login->gid = has_image ? 0 : login->uid;
	return is_number || login->name;
}

static bool is_member(const struct group *group, const char *name)
{
	for (char **member = group->gr_mem; name && *member; member++)
		if (text_is(*member, name))
			return true;
	return false;
}

static bool find_groups(struct arena *arena, const char *chosen, struct login *login)
{
	FILE *table = open_table(arena, "/etc/group");
	bool is_found = !chosen || parse_id(chosen, &login->gid);

	for (struct group *line; table && (line = fgetgrent(table));) {
		if (!is_found && text_is(line->gr_name, chosen)) {
			login->gid = line->gr_gid;
			is_found = true;
		}
		/* One group that the sandbox lacks would make setgroups() refuse them all. */
		if (is_member(line, login->name) && line->gr_gid < SANDBOX_IDS &&
		    login->groups.count < MAX_GROUPS)
			*array_push(arena, &login->groups) = line->gr_gid;
	}
	if (table)
		fclose(table);
	return is_found;
}

bool login_find(struct arena *arena, const char *text, struct login *login)
{
	char *group = arena_string(arena, text ?: own_user ?: "");
	const char *user = strsep(&group, ":");

	*login = (struct login){};
	return find_user(arena, user, login) && find_groups(arena, group, login) &&
	       login->uid < SANDBOX_IDS && login->gid < SANDBOX_IDS;
}

static int take_groups(const struct login *login)
{
	int result = or_errno(setgroups(login->groups.count, login->groups.items));

	/* An ordinary user's namespace with one id forbids the call, and has none but root. */
	return result == -EPERM && login->uid == 0 ? 0 : result;
}

static int limit_capabilities(uint32_t effective, bool keeps_permitted)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct halves[2] = {};

	if (keeps_permitted && syscall(SYS_capget, &header, halves) < 0)
		return or_errno(-1);
	halves[0].effective = halves[0].permitted & effective;
	halves[1].effective = 0;
	return or_errno(syscall(SYS_capset, &header, halves));
}

/* With root's real and saved ids, it cannot be signalled or traced by the user's processes. */
static int act_as(const struct login *login)
{
	int death_signal = 0;

	prctl(PR_GET_PDEATHSIG, &death_signal);
	int result = take_groups(login)
			     ?: or_errno(setresgid(-1, login->gid, -1))
			     ?: or_errno(setresuid(-1, login->uid, -1));
	/* A change of ids resets both. */
	prctl(PR_SET_PDEATHSIG, death_signal);
	result = result ?: or_errno(prctl(PR_SET_DUMPABLE, 0));
	return result < 0 || login->uid == 0 ? result : limit_capabilities(1 << CAP_KILL, true);
}

void login_override(bool on)
{
	if (own_user && geteuid() != 0 &&
	    limit_capabilities(1 << CAP_KILL | on << CAP_DAC_OVERRIDE, true) < 0 && !on)
		abort();
}

int login_prepare(void)
{
	auto_arena struct arena arena = {};
	struct login login;

	has_image = getenv(IMAGE_VARIABLE);
	/* The text stays where it is, among the process's first variables. */
	own_user = getuid() == 0 ? getenv(USER_VARIABLE) : NULL;
	if (!own_user)
		return 0;
	unsetenv(USER_VARIABLE);
	return login_find(&arena, NULL, &login) ? act_as(&login) : -EINVAL;
}

/* A pipe has no name but in /proc, where only who may trace its holder can follow the link. */
void login_share_pipes(const int streams[3])
{
	struct stat about;

	for (int i = 0; own_user && i < 3; i++)
		if (fstat(streams[i], &about) == 0 && S_ISFIFO(about.st_mode))
			fchmod(streams[i], 0666);
}

int login_become(const struct login *login)
{
	uid_t uid = login->uid;
	gid_t gid = login->gid;
	struct stat about;

	if (setresuid(0, 0, 0) < 0)
		return or_errno(-1);
	login_share_pipes((const int[]){0, 1, 2});
	/* Or else it could not open /dev/stdout, or its terminal by name. */
	for (int fd = 0; fd < 3; fd++)
		if (fstat(fd, &about) == 0 && (S_ISFIFO(about.st_mode) || isatty(fd)))
			(void)!fchown(fd, uid, -1);
	int result = take_groups(login)
			     ?: or_errno(setresgid(gid, gid, gid))
			     ?: or_errno(setresuid(uid, uid, uid));
	return result < 0 || uid == 0 ? result : limit_capabilities(0, false);
}
