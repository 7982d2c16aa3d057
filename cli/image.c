/* runcage image: the OCI images that sandboxes start from. */
#include "sandbox/image/image.h"

#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "sandbox/call/verdict.h"

#define DATE_AND_TIME 19

struct image_options {
	optional_u64 stall_timeout;
	bool json;
};

static int run_pull(const struct invocation *call, struct error *err)
{
	const struct image_options *options = call->options;
	const struct pull_request request = {
		.reference = call->arguments.items[0],
		.name = call->arguments.count > 1 ? call->arguments.items[1] : NULL,
		.stall_ms = options->stall_timeout.value,
		.progress = isatty(STDERR_FILENO) ? STDERR_FILENO : -1,
	};

	if (options->stall_timeout.set && !request.stall_ms)
		return refuse(err, "--stall-timeout has to be more than 0");
	interrupts_hold();
	int result = image_pull(call->arena, &request, err);
	interrupts_release();
	return result;
}

static void add_item(struct arena *arena, const struct image_summary *image, struct json *list)
{
	struct json *item = json_add(arena, list, NULL, JSON_OBJECT);

	json_add_text(arena, item, "name", image->name);
	json_add_text(arena, item, "id", image->digest);
	json_add_text(arena, item, "source", image->source);
	json_add_text(arena, item, "pulled", image->pulled);
	json_add_unsigned(arena, item, "size", image->size);
	json_add_unsigned(arena, item, "layers", image->layers);
	json_add_list(arena, item, "used_by", &image->users);
}

static void add_row(struct arena *arena, const struct image_summary *image, string_list *cells)
{
	const char *digits = text_after(image->digest, "sha256:") ?: image->digest;

	*array_push(arena, cells) = image->name;
	*array_push(arena, cells) = arena_printf(arena, "%.*s", SHORT_ID, digits);
	*array_push(arena, cells) = arena_printf(arena, "%.1fM", (double)image->size / (1 << 20));
	*array_push(arena, cells) = arena_printf(arena, "%.*sZ", DATE_AND_TIME, image->pulled);
	*array_push(arena, cells) = arena_printf(arena, "%zu", image->users.count);
}

static int run_list(const struct invocation *call, struct error *err)
{
	const struct image_options *options = call->options;
	struct json *list = json_add(call->arena, NULL, NULL, JSON_ARRAY);
	string_list cells = split_words(call->arena, "NAME ID SIZE PULLED USES");
	const size_t columns = cells.count;
	image_summaries images = {};

	if (image_list(call->arena, &images, err) < 0)
		return err->code;
	for_each(image, images) {
		add_item(call->arena, image, list);
		add_row(call->arena, image, &cells);
	}
	return options->json ? print_json(list, JSON_COMPACT, err)
			     : print_table(&cells, columns, err);
}

static int run_delete(const struct invocation *call, struct error *err)
{
	return image_delete(call->arena, call->arguments.items[0], err);
}

static const struct option_spec pull_specs[] = {
	OPTION(DURATION, struct image_options, stall_timeout, "stall-timeout", 0, "DURATION",
	       "give up after this long without progress (default 2m)"),
	{},
};

static const struct option_spec list_specs[] = {
	OPTION(FLAG, struct image_options, json, "json", 0, NULL, "print JSON"),
	{},
};

static const struct command *const subcommands[] = {
	&(const struct command){
		"pull", "REF [NAME]", "Download and unpack an image",
		"REF is a registry's name for it, such as debian:13, or anything that skopeo takes,\n"
		"such as oci:FOLDER:TAG. NAME is REF unless it is given.",
		pull_specs, .options_size = sizeof(struct image_options), .min_arguments = 1,
		.max_arguments = 2, .run = run_pull},
	&(const struct command){"list", NULL, "List the images", .options = list_specs,
				.options_size = sizeof(struct image_options), .run = run_list},
	&(const struct command){"delete", "NAME", "Delete an image that nothing uses",
				.min_arguments = 1, .max_arguments = 1, .run = run_delete},
	NULL,
};

const struct command image_command = {
	.name = "image",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "Pull, list and delete the images that sandboxes start from",
	.failure_status = EXIT_OWN_FAILURE,
	.subcommands = subcommands,
};
