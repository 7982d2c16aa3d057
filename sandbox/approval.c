#include "sandbox/approval.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/program.h"
#include "sandbox/root/programs.h"
#include "sandbox/storage/disk.h"
#include "sandbox/user.h"
#include "sandbox/workspace/workspace.h"

/* Escaped, that much text still fits in a JSON file. */
#define MAX_TEXT (2 << 20)

int sandbox_add_approver(struct arena *arena, const struct sandbox_options *options,
			 struct profile *profile, struct error *err)
{
	const char *command = options->approve_with;
	struct oci_hook hook = {};

	if (!options->approve && !command)
		return options->approve_timeout.set
			       ? refuse(err, "--approve-timeout needs --approve or --approve-with")
			       : 0;
	if (companion_find(arena, APPROVER_NAME, &hook.path, err) < 0)
		return err->code;
	*array_push(arena, &hook.args) = APPROVER_NAME;
	if (options->approve_timeout.set) {
		*array_push(arena, &hook.args) = "--timeout";
		*array_push(arena, &hook.args) =
			arena_printf(arena, "%" PRIu64 "ms", options->approve_timeout.value);
	}
	if (command) {
		/* A session asks again later, for a caller with another folder and another PATH. */
		const char *found = find_callers_program(arena, command);
		if (!found)
			return refuse(err, "--approve-with: \"%s\" is not a program", command);
		*array_push(arena, &hook.args) = "--";
		*array_push(arena, &hook.args) =
			path_absolute(arena, path_resolve(arena, ".") ?: "/", found);
	}
	*array_push(arena, &profile->hooks.of[HOOK_CREATE_RUNTIME]) = hook;
	return 0;
}

/* Returns why the text is left out, or NULL. */
static const char *read_text(struct arena *arena, int workspace, const struct tree_entry *file,
			     size_t *budget, const char **text)
{
	auto_buffer struct buffer content = {};

	if (file->size > *budget)
		return "too_large";
	auto_close int fd = open_beneath(workspace, file->path, O_RDONLY | O_NONBLOCK);
	if (fd < 0 || read_all(fd, *budget, &content) < 0)
		return "unreadable";
	if (strlen(buffer_text(&content)) != content.size || !text_is_utf8(buffer_text(&content)))
		return "binary";
	*budget -= content.size;
	*text = arena_string(arena, buffer_text(&content));
	return NULL;
}

/* From the host, so that the approver is shown what is there, whatever the guest would say. */
static struct json *describe_files(struct arena *arena, int workspace)
{
	struct json *files = json_add(arena, NULL, NULL, JSON_ARRAY);
	struct listing listing = {arena};
	size_t budget = MAX_TEXT;

	workspace_list(workspace, ".", &listing);
	for_each(entry, listing.entries) {
		const char *text = NULL, *omitted = entry_kind_names[entry->kind];
		if (entry->kind == ENTRY_FOLDER)
			continue;
		if (entry->kind == ENTRY_FILE)
			omitted = read_text(arena, workspace, entry, &budget, &text);
		struct json *item = json_add(arena, files, NULL, JSON_OBJECT);
		json_add_text(arena, item, "path", entry->path);
		json_add_text(arena, item, "text", text);
		json_add_text(arena, item, "omitted", omitted);
		if (entry->kind == ENTRY_FILE)
			json_add_unsigned(arena, item, "bytes", entry->size);
		else
			json_add(arena, item, "bytes", JSON_NULL);
	}
	return files;
}

int sandbox_approve(const struct container *container, int workspace, struct approval approval,
		    struct error *err)
{
	struct oci_process process = *container->config->process;
	const char *disk = disk_of(container->arena, container->config);
	struct disk_facts facts = {};

	if (!profile_has_approver(container->profile))
		return 0;
	if (disk && disk_describe(container->arena, disk, &facts, err) < 0)
		return err->code;
	approval.image = facts.image_name;
	/* Who runs the commands, and not the init. */
	process.user = sandbox_user_of(container->config);
	if (!approval.process)
		approval.process = &process;
	if (workspace >= 0)
		approval.files = describe_files(container->arena, workspace);
	return container_approve(container, &approval, err);
}
