#include "runtime/state/secrets.h"

#include "base/file.h"
#include "base/path.h"
#include "spec/mount_options.h"

#define IDENTITY_MAX_BYTES (64 << 10)

static const char *const trust_variables[] = {
	"SSL_CERT_FILE",     "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",  "PIP_CERT",
	"AWS_CA_BUNDLE",     "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile",
	"HTTPLIB2_CA_CERTS",
};

void secrets_name_trust_file(struct arena *arena, struct oci_process *process)
{
	for_each_in_array(name, trust_variables)
		environment_set(arena, &process->env, arena_printf(arena, "%s=" TRUST_PATH, *name));
}

int secrets_check_path(const struct profile *profile, const char *path, struct error *err)
{
	auto_arena struct arena arena = {};
	const char *shown = profile->inject_headers.count ? path_resolve(&arena, path) : NULL;

	if (!shown)
		return 0;
	for_each(entry, profile->inject_headers) {
		const char *file = path_resolve(&arena, entry->value);
		if (file && path_is_within(file, shown))
			return refuse(err,
				      "the workload would see the headers for %s, as it gets %s; "
				      "move %s elsewhere",
				      entry->key, shown, entry->value);
	}
	return 0;
}

int secrets_check_config(const struct profile *profile, const struct oci_config *config,
			 struct error *err)
{
	for_each(mount, config->mounts)
		if (mount_is_bind(mount) && mount->source &&
		    secrets_check_path(profile, mount->source, err) < 0)
			return err->code;
	return secrets_check_path(profile, config->root.path, err);
}

const char *secrets_read_identity(const struct container *container)
{
	auto_buffer struct buffer text = {};

	if (read_file_at(container->dir, IDENTITY_FILE, IDENTITY_MAX_BYTES, &text) < 0)
		return NULL;
	return arena_string(container->arena, buffer_text(&text));
}

int secrets_write_identity(const struct container *container, const char *identity,
			   struct error *err)
{
	int result = identity ? replace_file_at(container->dir, IDENTITY_FILE, identity,
						strlen(identity), 0600)
			      : 0;

	return result < 0 ? fail(err, result, "store the relay's certificate") : 0;
}
