/* What the text alone can show about a process, and about the hooks, which are processes too. */
#include <stdio.h>

#include "spec/config.h"

/* Linux has 16 kinds, so a longer list need not be searched for its duplicate. */
#define MAX_RLIMITS 64

static int check_environment(const char *prefix, const string_list *environment, struct error *err)
{
	for (size_t i = 0; i < environment->count; i++) {
		const char *entry = environment->items[i];
		if (entry[0] == '=' || !strchr(entry, '='))
			return refuse(err, "%senv[%zu]: expected NAME=VALUE, not \"%.100s\"",
				      prefix, i, entry);
	}
	return 0;
}

static int check_rlimits(const char *prefix, const struct oci_process *process, struct error *err)
{
	if (process->rlimits.count > MAX_RLIMITS)
		return refuse(err, "%srlimits: more entries than there are limits", prefix);
	for_each(limit, process->rlimits) {
		ptrdiff_t index = limit - process->rlimits.items;
		if (limit->soft > limit->hard)
			return refuse(err,
				      "%srlimits[%td]: the soft limit of %s exceeds the hard one",
				      prefix, index, limit->type);
		for (const struct oci_rlimit *other = process->rlimits.items; other < limit;
		     other++)
			if (text_is(other->type, limit->type))
				return refuse(err, "%srlimits[%td]: duplicate %s", prefix, index,
					      limit->type);
	}
	return 0;
}

int process_check(const char *prefix, struct oci_process *process, struct error *err)
{
	const char **optional[] = {
		&process->user.username,
		&process->command_line,
		&process->apparmor_profile,
		&process->selinux_label,
		&process->exec_cpu_affinity.initial,
		&process->exec_cpu_affinity.final,
	};

	for_each_in_array(text, optional)
		empty_means_absent(*text);
	if (process->user.username)
		return refuse(err, "%suser.username: is for Windows; give uid and gid", prefix);
	if (process->command_line)
		return refuse(err, "%scommandLine: is for Windows; give args", prefix);
	if (process->args.count == 0 || text_is_empty(process->args.items[0]))
		return refuse(err, "%sargs: must name a program", prefix);
	if (!text_after(process->cwd, "/"))
		return refuse(err, "%scwd: must be an absolute path", prefix);
	return check_environment(prefix, &process->env, err) ?: check_rlimits(prefix, process, err);
}

int process_from_json(struct arena *arena, const char *name, const struct json *root,
		      struct oci_process *process, struct error *err)
{
	*process = (struct oci_process){};
	if (schema_decode(arena, name, &oci_process_schema, root, process, err) < 0)
		return err->code;
	return process_check("", process, err) < 0 ? fail_within(err, "%s", name) : 0;
}

int hooks_check(const struct oci_hooks *hooks, struct error *err)
{
	for (int kind = 0; kind < HOOK_KINDS; kind++) {
		for_each(hook, hooks->of[kind]) {
			char prefix[64];
			snprintf(prefix, sizeof(prefix), "hooks.%s[%td].", hook_kind_name(kind),
				 hook - hooks->of[kind].items);
			if (hook->path[0] != '/')
				return refuse(err, "%spath: must be an absolute path", prefix);
			if (check_environment(prefix, &hook->env, err) < 0)
				return err->code;
		}
	}
	return 0;
}
