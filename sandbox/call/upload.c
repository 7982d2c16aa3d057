#include "sandbox/call/files.h"

#include <limits.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "runtime/state/secrets.h"
#include "sandbox/root/root.h"

#define MAX_INPUT_DEPTH 128
#define MAX_SMALL_BYTES (1 << 20)

struct upload {
	struct arena *arena;
	struct exchange exchange;
	/* The host's path of each entry so far, and of what is being read. */
	string_list paths;
	const char *reached;
	/* As REQUEST_CHANGES takes them. */
	struct buffer names;
};

int input_parse(struct arena *arena, const char *text, struct input *input, struct error *err)
{
	const char *colon = access(text, F_OK) == 0 ? NULL : strrchr(text, ':');
	struct stat about;

	input->path = colon ? arena_copy(arena, text, colon - text) : text;
	if (stat(input->path, &about) < 0)
		return fail(err, -errno, "read the input %s", input->path);
	if (!S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode))
		return refuse(err, "the input %s is not a regular file or a folder", input->path);
	if (colon && !name_stays_inside(colon + 1))
		return refuse(err,
			      "the input %s needs a name inside the working folder, not \"%s\"",
			      input->path, colon + 1);
	/* "." and ".." give no name, so what they hold goes into the workspace itself. */
	const char *clean = path_clean(arena, colon ? colon + 1 : input->path);
	input->name = colon ? clean + 1 : path_last(clean);
	if (!*input->name)
		input->name = ".";
	if (text_is(input->name, ".") && !S_ISDIR(about.st_mode))
		return refuse(err, "the input %s needs a name of its own", input->path);
	return 0;
}

int inputs_parse(struct arena *arena, const string_list *texts, input_list *inputs,
		 struct error *err)
{
	for_each(text, *texts)
		if (input_parse(arena, *text, array_push(arena, inputs), err) < 0)
			return err->code;
	return 0;
}

static int send_entry(struct upload *upload, struct entry_header header, const char *name,
		      const char *target)
{
	auto_buffer struct buffer bytes = {};

	buffer_add(&bytes, name, strlen(name) + (*target != '\0'));
	buffer_add_text(&bytes, target);
	if (bytes.size > FRAME_MAX_BYTES)
		return -ENAMETOOLONG;
	*array_push(upload->arena, &upload->paths) = upload->reached;
	if (upload->names.size < MAX_TEXT_BYTES - 2 * FRAME_MAX_BYTES)
		buffer_printf(&upload->names, "%s%s%c", name,
			      header.kind == ENTRY_FOLDER ? "/" : "", '\0');
	return exchange_send(
		&upload->exchange,
		(struct frame){.type = FRAME_ENTRY, .size = bytes.size, .entry = header},
		bytes.bytes);
}

static int send_content(struct upload *upload, int file)
{
	char chunk[FRAME_MAX_BYTES];

	for (;;) {
		int size = or_errno(TEMP_FAILURE_RETRY(read(file, chunk, sizeof(chunk))));
		/* A caller's stream may have been left not to block. */
		if (size == -EAGAIN && wait_readable(file, NO_DEADLINE) == 0)
			continue;
		const struct frame frame = {.type = size ? FRAME_DATA : FRAME_CLOSE,
					    .channel = CHANNEL_FILE,
					    .size = size};
		int result = size < 0 ? size : exchange_send(&upload->exchange, frame, chunk);
		if (result < 0 || size == 0)
			return result;
	}
}

/* `place` is its name in `folder`. Only the top, which the operator has named, may be a link. */
static int send_tree(struct upload *upload, int folder, const char *place, struct input input,
		     int depth)
{
	char target[PATH_MAX + 1] = "";
	struct stat about;

	upload->reached = input.path;
	if (fstatat(folder, place, &about, depth ? AT_SYMLINK_NOFOLLOW : 0) < 0)
		return or_errno(-1);
	if (S_ISLNK(about.st_mode))
		return readlinkat(folder, place, target, PATH_MAX) < 0
			       ? or_errno(-1)
			       : send_entry(upload, (struct entry_header){ENTRY_LINK}, input.name,
					    target);
	if (!S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode)) {
		warning("left out %s: it is not a file, a folder or a link", input.path);
		return 0;
	}
	auto_close int fd =
		open_at(folder, place, O_RDONLY | O_NONBLOCK | (depth ? O_NOFOLLOW : 0));
	const struct entry_header header = {S_ISREG(about.st_mode) ? ENTRY_FILE : ENTRY_FOLDER,
					    about.st_mode & S_IXUSR, about.st_size,
					    nanoseconds(about.st_mtim)};
	int result = fd < 0 ? fd : send_entry(upload, header, input.name, "");
	if (result < 0 || header.kind == ENTRY_FILE)
		return result ?: send_content(upload, fd);
	auto_closedir DIR *names = depth < MAX_INPUT_DEPTH ? open_listing(fd, ".") : NULL;
	if (!names)
		return depth < MAX_INPUT_DEPTH ? or_errno(-1) : -ENAMETOOLONG;
	for (struct dirent *entry; result == 0 && (entry = next_entry(names));) {
		const char *name = arena_printf(upload->arena, "%s/%s", input.name, entry->d_name);
		const struct input inner = {
			arena_printf(upload->arena, "%s/%s", input.path, entry->d_name),
			text_after(name, "./") ?: name};
		result = send_tree(upload, fd, entry->d_name, inner, depth + 1);
	}
	return result ?: -errno;
}

static int send_input(struct upload *upload, struct input input)
{
	if (*input.name == '/')
		input.name = input.name[1] ? input.name + 1 : ".";
	if (!input.stream)
		return send_tree(upload, AT_FDCWD, input.path, input, 0);
	return send_entry(upload, (struct entry_header){ENTRY_FILE}, input.name, "")
		       ?: send_content(upload, *input.stream);
}

static int explain_failure(const char *path, int error, struct error *err)
{
	if (error == -ENOSPC)
		return fail_saying(err, error, "%s does not fit in the sandbox; raise --disk",
				   path);
	if (error == -EXDEV)
		return refuse(err, "copying %s in would write to a --mount", path);
	return fail(err, error, "copy %s into the sandbox", path);
}

static int send_inputs(struct upload *upload, const input_list *inputs, struct error *err)
{
	struct message_buffer answer;
	int result = 0;

	for_each(input, *inputs)
		result = result ?: send_input(upload, *input);
	if (result == -ETIMEDOUT)
		return explain_failure(upload->reached, result, err);
	/* Also after a failure of ours, so that the guest removes its draft. */
	if (result != -EPIPE)
		exchange_send(&upload->exchange, (struct frame){.type = FRAME_DONE}, NULL);
	if (exchange_listen(&upload->exchange, NULL, err) < 0 ||
	    exchange_receive(&upload->exchange, &answer, err) < 0)
		return err->code;
	size_t at_fault = answer.frame.done.entry - 1;
	if (answer.frame.done.error && at_fault < upload->paths.count)
		upload->reached = upload->paths.items[at_fault];
	result = answer.frame.done.error ?: result;
	return result < 0 ? explain_failure(upload->reached, result, err) : 0;
}

/* A tier with a kernel of its own has mounts of its own, and need not see what the host writes. */
static bool host_can_write(const struct container *container, const char *name)
{
	const char *path = path_absolute(container->arena, container->config->process->cwd, name);
	const struct oci_mount *holder = NULL;

	if (!container_tier(container)->has_own_kernel)
		return true;
	if (container_tier(container)->caches_files)
		return false;
	for_each(mount, container->config->mounts)
		if (path_is_within(path, mount->destination))
			holder = mount;
	return holder && text_is(holder->source, SCRATCH_SOURCE) && !path_is_within(path, "/dev");
}

/*
 * What the guest writes counts against --memory and --file-size, which are limits on the workload
 * and not on the operator. So anything but one small file is written by a stand-in.
 */
static bool is_for_guest(const struct guest *guest, const input_list *inputs)
{
	uint64_t limit = MIN(guest->limits.file_size ?: UINT64_MAX, MAX_SMALL_BYTES);
	const struct input *first = inputs->items;
	struct stat about;

	if (!host_can_write(guest->container, first->name))
		return true;
	return inputs->count == 1 && !first->stream && stat(first->path, &about) == 0 &&
	       S_ISREG(about.st_mode) && (uint64_t)about.st_size <= limit;
}

int guest_put(struct guest *guest, const input_list *inputs, struct error *err)
{
	auto_arena struct arena arena = {};
	struct guest writer = *guest;

	if (!inputs->count)
		return 0;
	for_each(input, *inputs)
		if (!input->stream &&
		    secrets_check_path(guest->container->profile, input->path, err) < 0)
			return err->code;
	struct upload upload = {&arena, NO_EXCHANGE, .reached = inputs->items[0].path};
	const struct request request = {REQUEST_PUT, *inputs->items[0].name == '/' ? FROM_ROOT : 0};
	writer.is_absent |= !is_for_guest(guest, inputs);
	bool is_beside_guest = !request.flags && writer.is_absent != guest->is_absent;
	if (is_beside_guest && guest_make_workspace(guest, err) < 0)
		return err->code;
	int result = exchange_open(&upload.exchange, &writer, request, NULL, err)
			     ?: send_inputs(&upload, inputs, err);
	if (result == 0 && is_beside_guest)
		result = guest_accept(guest, &upload.names, err);
	exchange_close(&upload.exchange);
	buffer_release(&upload.names);
	return result;
}
