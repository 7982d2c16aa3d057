/* What this build understands, in the OCI's form. Of the host it asks only for CRIU. */

#include "runtime/checkpoint/criu.h"
#include "runtime/lifecycle/lifecycle.h"
#include "runtime/linux/seccomp/filter.h"
#include "runtime/plan/names.h"
#include "spec/config.h"

static void add_list(struct arena *arena, struct json *parent, const char *key, string_list list)
{
	json_add_list(arena, parent, key, &list);
}

/* For any table whose entries start with a name, and whose last entry has none. */
static string_list names_at(struct arena *arena, const void *table, size_t entry_size)
{
	string_list names = {};

	for (const char *entry = table; *(const char *const *)entry; entry += entry_size)
		*array_push(arena, &names) = *(const char *const *)entry;
	return names;
}

#define add_names(arena, parent, key, table) \
	add_list(arena, parent, key, names_at(arena, table, sizeof((table)[0])))

/* Adds an object in which each of these keys is true. */
static struct json *add_flags(struct arena *arena, struct json *parent, const char *key,
			      const char *keys)
{
	struct json *object = json_add(arena, parent, key, JSON_OBJECT);
	const string_list flags = split_words(arena, keys);

	for_each(flag, flags)
		json_add_bool(arena, object, *flag, true);
	return object;
}

static void add_linux(struct arena *arena, struct json *root)
{
	struct json *os = json_add(arena, root, "linux", JSON_OBJECT);

	add_names(arena, os, "namespaces", oci_namespace_names);
	add_names(arena, os, "capabilities", known_capabilities);
	add_flags(arena, os, "cgroup", "v1 v2 systemd systemdUser rdma");

	struct json *seccomp = add_flags(arena, os, "seccomp", "enabled");
	add_names(arena, seccomp, "actions", filter_actions);
	add_names(arena, seccomp, "operators", filter_operators);
	add_names(arena, seccomp, "archs", filter_architectures);
	add_names(arena, seccomp, "knownFlags", filter_flags);
	add_names(arena, seccomp, "supportedFlags", filter_flags);

	add_flags(arena, os, "apparmor", "enabled");
	add_flags(arena, os, "selinux", "enabled");
	add_flags(arena, os, "intelRdt", "enabled schemata monitoring");

	struct json *memory_policy = json_add(arena, os, "memoryPolicy", JSON_OBJECT);
	add_names(arena, memory_policy, "modes", memory_policy_names);
	add_names(arena, memory_policy, "flags", memory_policy_flag_names);

	add_flags(arena, json_add(arena, os, "mountExtensions", JSON_OBJECT), "idmap", "enabled");
	add_flags(arena, os, "netDevices", "enabled");
}

struct json *features_describe(struct arena *arena, const char *criu)
{
	struct json *root = json_add(arena, NULL, NULL, JSON_OBJECT);
	bool has_criu = criu_locate(arena, criu, &criu, &(struct error){}) == 0;

	json_add_text(arena, root, "ociVersionMin", "1.0.0");
	json_add_text(arena, root, "ociVersionMax", OCI_VERSION);
	add_names(arena, root, "hooks", oci_hooks_schema.fields);
	add_list(arena, root, "mountOptions", mount_option_names(arena));
	add_linux(arena, root);

	struct json *annotations = json_add(arena, root, "annotations", JSON_OBJECT);
	json_add_text(arena, annotations, "org.runcage.version", PACKAGE_VERSION);
	json_add_text(arena, annotations, "org.opencontainers.runc.checkpoint.enabled",
		      has_criu ? "true" : "false");
	/* Only the profile oci honours these. */
	add_list(arena, root, "potentiallyUnsafeConfigAnnotations",
		 split_words(arena, "org.systemd.property. org.criu.config"));
	return root;
}
