#include "runtime/linux/mount/calls.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/namespaces.h"

/* What fsconfig() takes for one value, and mount(2) for all options together. */
#define LONGEST_VALUE 255
#define LONGEST_OPTIONS 4095

static int fail_in_context(int context, int code, const char *doing, struct error *err)
{
	char line[256];
	ssize_t length;

	/* The kernel queues lines such as "e tmpfs: Bad value for 'size'". */
	while ((length = read(context, line, sizeof(line) - 1)) > 2) {
		line[length] = '\0';
		if (line[0] == 'e')
			return fail_saying(err, code, "%s: %.*s", doing,
					   (int)strcspn(line + 2, "\n"), line + 2);
	}
	return fail(err, code, "%s", doing);
}

static int set_string(int context, const char *key, const char *value)
{
	return or_errno(fsconfig(context, FSCONFIG_SET_STRING, key, value, 0));
}

static int set_parameter(int context, const char *parameter, struct error *err)
{
	auto_arena struct arena arena = {};
	char *value = arena_string(&arena, parameter), *key = strsep(&value, "=");
	int result = 0;

	if (!value) {
		result = or_errno(fsconfig(context, FSCONFIG_SET_FLAG, key, NULL, 0));
	} else if (strlen(value) > LONGEST_VALUE && text_is(key, "lowerdir")) {
		/* Too long for mount(2) as well. Linux 6.8 takes one layer at a time. */
		for (char *layer; result == 0 && (layer = strsep(&value, ":"));)
			result = set_string(context, "lowerdir+", layer);
	} else {
		result = set_string(context, key, value);
	}
	if (result < 0)
		return fail_in_context(context, result,
				       arena_printf(&arena, "option %s", parameter), err);
	return 0;
}

static int set_parameters(int context, const string_list *parameters, struct error *err)
{
	for_each(parameter, *parameters)
		if (set_parameter(context, *parameter, err) < 0)
			return err->code;
	return 0;
}

static void join_options(const struct file_system *file_system, struct buffer *options)
{
	if (file_system->label && !environment_get(&file_system->parameters, "context"))
		buffer_printf(options, "context=\"%s\"", file_system->label);
	for_each(parameter, file_system->parameters) {
		const char *value = strchr(*parameter, '=');
		buffer_add_text(options, options->size ? "," : "");
		if (value && strchr(value, ','))
			buffer_printf(options, "%.*s=\"%s\"", (int)(value - *parameter), *parameter,
				      value + 1);
		else
			buffer_add_text(options, *parameter);
	}
}

static bool has_long_value(const struct file_system *file_system)
{
	for_each(parameter, file_system->parameters)
		if (strlen(strchrnul(*parameter, '=')) > 1 + LONGEST_VALUE)
			return true;
	return file_system->source && strlen(file_system->source) > LONGEST_VALUE;
}

/* mount(2) needs a place to mount on: /proc, in a namespace that ends with this helper. */
static int mount_classically(const void *context, struct error *err)
{
	const struct file_system *file_system = context;
	auto_buffer struct buffer options = {};

	join_options(file_system, &options);
	if (mount(NULL, "/proc", NULL, MS_PRIVATE, NULL) < 0 ||
	    mount(file_system->source, "/proc", file_system->type,
		  file_system->readonly ? MS_RDONLY : 0, buffer_text(&options)) < 0)
		return fail(err, -errno, "%s", file_system->type);
	auto_close int mounted = open_at(AT_FDCWD, "/proc", O_PATH);
	auto_close int tree = mounted < 0 ? mounted : mount_clone(mounted, false);
	const struct mount_attributes attributes = {file_system->attributes, MOUNT_ATTR__ATIME};
	int result = tree < 0 ? tree : mount_set_attributes(tree, attributes, false);
	return result < 0 ? fail(err, result, "%s", file_system->type) : take_fd(&tree);
}

static int mount_by_context(const struct file_system *file_system, struct error *err)
{
	auto_close int context = fsopen(file_system->type, FSOPEN_CLOEXEC);
	if (context < 0)
		return fail(err, -errno, "file system type %s", file_system->type);

	int result = 0;
	if (!text_is_empty(file_system->source))
		result = set_string(context, "source", file_system->source);
	if (result == 0 && file_system->readonly)
		result = or_errno(fsconfig(context, FSCONFIG_SET_FLAG, "ro", NULL, 0));
	if (result == 0 && file_system->label &&
	    !environment_get(&file_system->parameters, "context"))
		result = set_string(context, "context", file_system->label);
	if (result < 0)
		return fail_in_context(context, result, file_system->type, err);
	if (set_parameters(context, &file_system->parameters, err) < 0)
		return err->code;

	int tree = fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
	if (tree == 0)
		tree = fsmount(context, FSMOUNT_CLOEXEC, file_system->attributes);
	return tree < 0 ? fail_in_context(context, -errno, file_system->type, err) : tree;
}

int mount_new(const struct file_system *file_system, struct error *err)
{
	auto_buffer struct buffer options = {};

	if (!has_long_value(file_system))
		return mount_by_context(file_system, err);
	join_options(file_system, &options);
	if (options.size > LONGEST_OPTIONS)
		return mount_by_context(file_system, err);
	return open_in_namespaces(NEW_NAMESPACE, CLONE_NEWNS, mount_classically, file_system, err);
}

int mount_reconfigure(int tree, const string_list *parameters, struct error *err)
{
	auto_close int context = fspick(tree, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
	if (context < 0)
		return fail(err, -errno, "find its file system");

	int result = set_parameters(context, parameters, err);
	if (result == 0 && fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
		return fail_in_context(context, -errno, "change its options", err);
	return result;
}

int mount_clone(int source, bool recursive)
{
	unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH;

	return or_errno(open_tree(source, "", flags | (recursive ? AT_RECURSIVE : 0)));
}

int mount_attach(int tree, int target)
{
	return or_errno(move_mount(tree, "", target, "",
				   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH));
}

int mount_bind(int source, int target, bool recursive)
{
	auto_close int tree = mount_clone(source, recursive);
	int result = tree < 0 ? tree : mount_attach(tree, target);

	return result < 0 ? result : take_fd(&tree);
}

static int change_mount(int tree, struct mount_attr *change, bool recursive)
{
	return or_errno(mount_setattr(tree, "", AT_EMPTY_PATH | (recursive ? AT_RECURSIVE : 0),
				      change, sizeof(*change)));
}

int mount_set_attributes(int tree, struct mount_attributes attributes, bool recursive)
{
	struct mount_attr change = {.attr_set = attributes.set, .attr_clr = attributes.clear};

	return attributes.set || attributes.clear ? change_mount(tree, &change, recursive) : 0;
}

int mount_make_readonly(int tree, bool recursive)
{
	return change_mount(tree, &(struct mount_attr){.attr_set = MOUNT_ATTR_RDONLY}, recursive);
}

int mount_set_propagation(int tree, unsigned long propagation)
{
	struct mount_attr change = {.propagation = propagation & ~(unsigned long)MS_REC};

	return change_mount(tree, &change, propagation & MS_REC);
}

int mount_map_ids(int tree, int user_namespace, bool recursive)
{
	struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = user_namespace};

	return change_mount(tree, &change, recursive);
}

int mount_clone_mapped(int dir, const char *path, int user_namespace, bool recursive)
{
	auto_close int source = open_at(dir, path, O_PATH | O_DIRECTORY);
	auto_close int tree = source < 0 ? source : mount_clone(source, recursive);
	int result = tree < 0 ? tree : mount_set_propagation(tree, MS_PRIVATE | MS_REC);

	if (result == 0 && user_namespace >= 0)
		result = mount_map_ids(tree, user_namespace, recursive);
	return result ?: take_fd(&tree);
}

bool is_on_file_system(int fd, long magic)
{
	struct statfs status;

	return fstatfs(fd, &status) == 0 && status.f_type == magic;
}
