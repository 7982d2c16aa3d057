/*
 * Podman passes a --runtime-flag only from the command that was given it, so a later start would
 * run under another profile. It keeps the bundle, where a note can stop that. A note never picks
 * the profile, since whoever makes a bundle could then loosen it.
 */
#include <limits.h>

#include "base/file.h"
#include "cli/creation.h"

#define NOTE_FILE "runcage-profile"

int podman_keep_profile(const struct invocation *call, const struct oci_config *config,
			struct error *err)
{
	const struct create_options *options = call->options;
	const char *given = call->global->profile;
	char first[PATH_MAX];

	if (!options->bundle ||
	    !text_is(string_map_get(&config->annotations, "io.container.manager"), "libpod"))
		return 0;
	const char *note = arena_printf(call->arena, "%s/" NOTE_FILE, options->bundle);
	int result = read_value_at(AT_FDCWD, note, first, sizeof(first));
	if (result >= 0 && !text_is(given, first))
		return refuse(
			err,
			"this container first ran under the profile %s, which Podman does not remember: give it --runtime-flag profile=%s again, or make a container whose --runtime is a link to runcage named runcage-PROFILE",
			first, first);
	if (result == -ENOENT)
		result = call->global->has_profile_option
				 ? replace_file_at(AT_FDCWD, note, given, strlen(given), 0600)
				 : 0;
	return result < 0 ? fail(err, result, "keep the profile in %s", note) : 0;
}
