#include <sys/mount.h>

#include "base/path.h"
#include "runtime/plan/names.h"
#include "runtime/plan/plan.h"
#include "spec/mount_options.h"

/* Each also has a recursive form, with an "r" before it. */
static const struct attribute_option {
	const char *name;
	struct mount_attributes change;
} attribute_options[] = {
	{"ro", {.set = MOUNT_ATTR_RDONLY}},
	{"rw", {.clear = MOUNT_ATTR_RDONLY}},
	{"nosuid", {.set = MOUNT_ATTR_NOSUID}},
	{"suid", {.clear = MOUNT_ATTR_NOSUID}},
	{"nodev", {.set = MOUNT_ATTR_NODEV}},
	{"dev", {.clear = MOUNT_ATTR_NODEV}},
	{"noexec", {.set = MOUNT_ATTR_NOEXEC}},
	{"exec", {.clear = MOUNT_ATTR_NOEXEC}},
	{"nodiratime", {.set = MOUNT_ATTR_NODIRATIME}},
	{"diratime", {.clear = MOUNT_ATTR_NODIRATIME}},
	{"nosymfollow", {.set = MOUNT_ATTR_NOSYMFOLLOW}},
	{"symfollow", {.clear = MOUNT_ATTR_NOSYMFOLLOW}},
	/* Access times are one field of three values. Turning one off gives the default. */
	{"noatime", {MOUNT_ATTR_NOATIME, MOUNT_ATTR__ATIME}},
	{"strictatime", {MOUNT_ATTR_STRICTATIME, MOUNT_ATTR__ATIME}},
	{"relatime", {MOUNT_ATTR_RELATIME, MOUNT_ATTR__ATIME}},
	{"atime", {MOUNT_ATTR_RELATIME, MOUNT_ATTR__ATIME}},
	{"nostrictatime", {MOUNT_ATTR_RELATIME, MOUNT_ATTR__ATIME}},
	{"norelatime", {MOUNT_ATTR_RELATIME, MOUNT_ATTR__ATIME}},
};

/* Flags of the super block, which fsconfig() takes by these names for every file system. */
#define SUPERBLOCK_OPTIONS "async dirsync lazytime mand nolazytime nomand sync"
/* These change nothing in the descriptor-based mount calls. */
#define IDLE_OPTIONS "defaults iversion loud noiversion silent"
#define STEP_OPTIONS "bind rbind idmap ridmap remount tmpcopyup"

string_list mount_option_names(struct arena *arena)
{
	string_list names = {};
	string_list plain =
		split_words(arena, SUPERBLOCK_OPTIONS " " IDLE_OPTIONS " " STEP_OPTIONS);

	for_each_in_array(option, attribute_options) {
		*array_push(arena, &names) = option->name;
		*array_push(arena, &names) = arena_printf(arena, "r%s", option->name);
	}
	for (const struct named_value *mode = propagation_names; mode->name; mode++)
		*array_push(arena, &names) = mode->name;
	for_each(name, plain)
		*array_push(arena, &names) = *name;
	return names;
}

static bool change_attributes(const char *name, struct mount_attributes *attributes)
{
	for_each_in_array(option, attribute_options) {
		if (!text_is(option->name, name))
			continue;
		attributes->set = (attributes->set & ~option->change.clear) | option->change.set;
		attributes->clear =
			(attributes->clear & ~option->change.set) | option->change.clear;
		return true;
	}
	return false;
}

/* The quotes around an SELinux context only hid its commas from mount(2). */
static const char *without_quotes(struct arena *arena, const char *option)
{
	char *copy = arena_string(arena, option), *end = copy;

	for (; *option; option++)
		if (*option != '"')
			*end++ = *option;
	*end = '\0';
	return copy;
}

static void add_option(struct arena *arena, const char *option, struct mount_step *step)
{
	const struct named_value *propagation = named_value_find(propagation_names, option);

	if (propagation)
		*array_push(arena, &step->propagation) = propagation->value;
	else if (change_attributes(option, &step->attributes) ||
		 change_attributes(text_after(option, "r"), &step->recursive_attributes))
		return;
	else if (*option && !option_is_among(option, IDLE_OPTIONS " " STEP_OPTIONS))
		*array_push(arena, &step->parameters) = without_quotes(arena, option);
}

static enum mount_kind kind_of(const struct oci_mount *mount)
{
	if (string_list_has(&mount->options, "remount"))
		return MOUNT_REMOUNT;
	if (mount_is_bind(mount))
		return MOUNT_BIND;
	if (text_is(mount->type, "cgroup"))
		return MOUNT_CGROUP;
	if (text_is(mount->type, "tmpfs") && text_is(mount->source, SCRATCH_SOURCE))
		return MOUNT_SCRATCH;
	return MOUNT_FILE_SYSTEM;
}

int plan_mount(struct arena *arena, const struct oci_mount *mount, struct mount_step *step,
	       struct error *err)
{
	struct oci_mount split = *mount;
	const string_list *options = &split.options;

	if (!mount_is_bind(mount))
		mount_split_options(arena, &split);
	if (!mount_is_bind(mount) && mount_is_bind(&split))
		return refuse(err, "bind and rbind must be options of their own");
	*step = (struct mount_step){
		.kind = kind_of(&split),
		.destination = path_clean(arena, mount->destination),
		.type = mount->type,
		.source = mount->source,
		.chooses_times =
			mount_find_option(&split, "noatime relatime strictatime nodiratime"),
		.recursive = string_list_has(options, "rbind"),
		.copy_up = string_list_has(options, "tmpcopyup"),
		.idmapped = mount_is_idmapped(&split),
		.idmapped_recursively = string_list_has(options, "ridmap"),
		.uid_mappings = &mount->uid_mappings,
		.gid_mappings = &mount->gid_mappings,
	};
	for_each(option, *options)
		add_option(arena, *option, step);

	if (step->kind == MOUNT_BIND && text_is_empty(step->source))
		return refuse(err, "a bind mount needs a source");
	/* The kernel would ignore it, and a misspelt "ro" would leave the volume writable. */
	for_each(parameter, step->parameters)
		if (step->kind == MOUNT_BIND && !option_is_among(*parameter, SUPERBLOCK_OPTIONS))
			return refuse(err, "a bind mount has no option \"%s\"", *parameter);
	if (step->kind == MOUNT_FILE_SYSTEM && text_is_empty(step->type))
		return refuse(err, "needs a type, or the option bind");
	if (step->idmapped && step->kind != MOUNT_BIND)
		return refuse(err, "only a bind mount can be idmapped");
	if (step->copy_up && (step->kind == MOUNT_BIND || !text_is(step->type, "tmpfs")))
		return refuse(err, "only a tmpfs takes the option tmpcopyup");
	return 0;
}
