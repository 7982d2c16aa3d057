/* The key of a warm image. It is the whole config, less what is known to be each pod's own. */
#include <stdlib.h>

#include "base/path.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/linux/mount/table.h"
#include "runtime/state/notice.h"
#include "shim/daemon.h"
#include "shim/warm/warm.h"

#define KEY_VERSION 1

const char *warm_root_option(const Wire__CreateRequest *request, const char *prefix)
{
	const Wire__Mount *root = request->n_rootfs == 1 ? request->rootfs[0] : NULL;

	for (size_t i = 0; root && text_is(root->type, "overlay") && i < root->n_options; i++)
		if (text_after(root->options[i], prefix))
			return text_after(root->options[i], prefix);
	return NULL;
}

static const char *find_doubt(const Wire__CreateRequest *request, const struct oci_config *config,
			      const struct profile *profile)
{
	if (!profile->warm_start)
		return "its profile does not have \"warmStart\": true";
	if (tiers[profile->isolation]->has_own_kernel)
		return "CRIU cannot restore a container of that isolation";
	if (!warm_root_option(request, "lowerdir="))
		return "only the overlayfs snapshotter tells which image it has";
	if (!config_makes_namespace(config, NAMESPACE_PID))
		return "it shares a PID namespace";
	return NULL;
}

/* Tells a file or a folder from any that has had its path before, or will. */
static void add_identity(struct arena *arena, struct json *list, const char *path)
{
	struct stat status = {};

	stat(path, &status);
	json_add_text(arena, list, NULL,
		      arena_printf(arena, "%s %ju %jd.%ld", path, (uintmax_t)status.st_ino,
				   (intmax_t)status.st_ctime, status.st_ctim.tv_nsec));
}

static int compare_variables(const void *one, const void *other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static bool have_same_name(const char *variable, const char *other)
{
	return strncmp(variable, other, strcspn(variable, "=") + 1) == 0;
}

/* The kubelet sends them in another order each time. Among those of one name, the order counts. */
static void forget_own_variables(struct arena *arena, struct oci_config *config)
{

	string_list *variables = &config->process->env, kept = {};
	bool has_twins = false;

	for_each(variable, *variables) {
		if (text_after(*variable, "HOSTNAME="))
			continue;
		for_each(earlier, kept)
			has_twins |= have_same_name(*variable, *earlier);
		*array_push(arena, &kept) = *variable;
	}
	if (kept.count > 0 && !has_twins)
		qsort(kept.items, kept.count, sizeof(*kept.items), compare_variables);
	*variables = kept;
}

static void forget_own_annotations(struct arena *arena, struct oci_config *config)
{
	string_map kept = {};

	for_each(pair, config->annotations)
		if (text_after(pair->key, "org.runcage.") ||
		    text_is(pair->key, "io.kubernetes.cri.sandbox-namespace") ||
		    text_is(pair->key, "io.kubernetes.cri.image-name"))
			*array_push(arena, &kept) = *pair;
	config->annotations = kept;
}

/* Leaves of a volume what an image has of it: its kind, and where others are mounted in it. */
static const char *shape_of(struct arena *arena, const char *source, const mount_table *table)
{
	const char *path = path_resolve(arena, source) ?: source;
	struct stat status = {};

	stat(path, &status);
	const char *shape = S_ISDIR(status.st_mode) ? "folder" : "file";
	for_each(entry, *table)
		if (path_is_within(entry->point, path) && !text_is(entry->point, path))
			shape = arena_printf(arena, "%s %s", shape, entry->point + strlen(path));
	return shape;
}

/* An image has only the ids of the inside. */
static void forget_host_ids(oci_id_map *users, oci_id_map *groups)
{
	for_each(range, *users)
		range->host_id = 0;
	for_each(range, *groups)
		range->host_id = 0;
}

static void forget_own(struct arena *arena, struct oci_config *config, const mount_table *table)
{
	forget_own_variables(arena, config);
	forget_own_annotations(arena, config);
	config->hostname = NULL;
	config->os.cgroups_path = NULL;
	for_each(namespace, config->os.namespaces)
	namespace->path = namespace->path ? "joined" : NULL;
	forget_host_ids(&config->os.uid_mappings, &config->os.gid_mappings);
	for_each(mount, config->mounts) {
		forget_host_ids(&mount->uid_mappings, &mount->gid_mappings);
		if (mount_is_bind(mount) && mount->source)
			mount->source = shape_of(arena, mount->source, table);
	}
}

int warm_make_key(struct arena *arena, const Wire__CreateRequest *request,
		  const struct profile *profile, const char **key, struct error *err)
{
	auto_buffer struct buffer text = {};
	struct oci_config config;
	mount_table table = {};
	struct error missing;
	const char *criu;

	*key = NULL;
	if (config_from_bundle(arena, request->bundle, &config, err) < 0)
		return err->code;
	const char *path = string_map_get(&config.annotations, WARM_ANNOTATION);
	if (profile->warm_start && path[0] != '/')
		return refuse(err, "annotation %s: \"%s\" is not an absolute path", WARM_ANNOTATION,
			      path);
	const char *doubt = find_doubt(request, &config, profile);
	if (!doubt && criu_locate(arena, NULL, &criu, &missing) < 0)
		doubt = missing.message;
	if (doubt || !config.process) {
		warning("%s has no effect on task %s: %s", WARM_ANNOTATION, request->id,
			doubt ?: "it has no process");
		return 0;
	}
	if (mount_table_read(arena, getpid(), &table, err) < 0)
		return err->code;
	forget_own(arena, &config, &table);

	struct json *root = json_add(arena, NULL, NULL, JSON_OBJECT);
	json_add_unsigned(arena, root, "version", KEY_VERSION);
	json_add_text(arena, root, "namespace", shim.namespace);
	json_attach(root, "config", schema_encode(arena, &oci_config_schema, &config));
	json_attach(root, "profile", schema_encode(arena, &stored_profile_schema, profile));
	/* containerd has one folder for each layer on top of the same others, and never changes it.
	 */
	struct json *files = json_add(arena, root, "files", JSON_ARRAY);
	for (char *rest = arena_string(arena, warm_root_option(request, "lowerdir=")); rest;)
		add_identity(arena, files, strsep(&rest, ":"));
	add_identity(arena, files, criu);
	add_identity(arena, files, "/proc/self/exe");
	json_write(root, JSON_COMPACT, &text);
	*key = arena_string(arena, buffer_text(&text));
	return 0;
}
