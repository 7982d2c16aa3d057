/* CRIU makes sessions and process groups again by forking in order, which misses some shapes. */
#include "runtime/checkpoint/obstacles/obstacles.h"

struct member {
	pid_t pid, parent, group, session;
};
typedef ARRAY(struct member) family;

static int compare_members(const void *one, const void *other)
{
	return ((const struct member *)one)->pid - ((const struct member *)other)->pid;
}

static const struct member *find_member(const family *members, pid_t pid)
{
	return bsearch(&(struct member){pid}, members->items, members->count, sizeof(struct member),
		       compare_members);
}

/* By birth, perhaps from ancestors that have since begun sessions, or as the init's orphan. */
static bool can_join_session(const family *members, const struct member *member, pid_t init)
{
	if (member->pid == init || member->session == member->pid || member->parent == init)
		return true;
	const struct member *ancestor = find_member(members, member->parent);
	while (ancestor && ancestor->session != member->session &&
	       ancestor->session == ancestor->pid)
		ancestor = find_member(members, ancestor->parent);
	return ancestor && ancestor->session == member->session;
}

int obstacles_in_family(struct subject *subject, struct error *err)
{
	pid_t init = subject->dump->init;
	pid_list tree = {};
	family members = {};

	process_list_tree(subject->arena, init, &tree);
	for_each(pid, tree) {
		auto_buffer struct buffer status = {};
		int result = process_status_read(*pid, &status);
		if (result < 0)
			return fail(err, result, "look at process %d", *pid);
		*array_push(subject->arena, &members) =
			(struct member){*pid, (pid_t)process_status_field(&status, "PPid", 10),
					(pid_t)process_status_field(&status, "NSpgid", 10),
					(pid_t)process_status_field(&status, "NSsid", 10)};
	}
	if (members.count > 0)
		qsort(members.items, members.count, sizeof(struct member), compare_members);
	for_each(member, members) {
		const struct member *leader = find_member(&members, member->group);
		if (!can_join_session(&members, member, init))
			return refuse(
				err,
				"%s was adopted from another POSIX session, which CRIU cannot restore",
				process_describe(subject->arena, member->pid));
		if (leader && leader->group != leader->pid)
			return refuse(
				err,
				"%s has left the process group that it led, which CRIU cannot restore",
				process_describe(subject->arena, leader->pid));
	}
	return 0;
}
