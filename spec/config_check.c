/* What the text alone can show about a config, whatever the profile and the host. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <net/if.h>
#include <strings.h>

#include "base/path.h"
#include "spec/config.h"

/* The kernel takes no more lines in a uid_map. */
#define MAX_ID_MAPPINGS 340
/* Far beyond any need; it bounds the time spent on judging them. */
#define MAX_MOUNTS 10000

static void drop_empty_strings(struct oci_config *config)
{
	struct oci_linux *os = &config->os;
	const char **optional[] = {
		&config->root.path,	 &config->hostname,	  &config->domainname,
		&os->cgroups_path,	 &os->rootfs_propagation, &os->mount_label,
		&os->resources.cpu.cpus, &os->resources.cpu.mems,
	};

	for_each_in_array(text, optional)
		empty_means_absent(*text);
	for_each(entry, os->namespaces)
		empty_means_absent(&entry->path);
	for_each(device, os->net_devices)
		empty_means_absent(&device->value.name);
	for_each(mount, config->mounts) {
		empty_means_absent(&mount->type);
		empty_means_absent(&mount->source);
	}
	if (os->memory_policy)
		empty_means_absent(&os->memory_policy->nodes);
	if (os->intel_rdt) {
		empty_means_absent(&os->intel_rdt->clos_id);
		empty_means_absent(&os->intel_rdt->l3_cache_schema);
		empty_means_absent(&os->intel_rdt->mem_bw_schema);
	}
	if (os->seccomp) {
		empty_means_absent(&os->seccomp->default_action);
		empty_means_absent(&os->seccomp->listener_path);
		empty_means_absent(&os->seccomp->listener_metadata);
		/* Some engines write an empty object for "unconfined". */
		if (!os->seccomp->default_action && os->seccomp->syscalls.count == 0)
			os->seccomp = NULL;
	}
}

static int check_basics(const struct oci_config *config, struct error *err)
{
	if (!text_after(config->oci_version, "1."))
		return refuse(err, "ociVersion: \"%.40s\" is not a version 1.x",
			      config->oci_version);
	if (!config->root.path)
		return refuse(err, "root.path: must not be empty");
	if (config->hostname && strlen(config->hostname) > HOST_NAME_MAX)
		return refuse(err, "hostname: is longer than %d bytes", HOST_NAME_MAX);
	if (config->domainname && strlen(config->domainname) > HOST_NAME_MAX)
		return refuse(err, "domainname: is longer than %d bytes", HOST_NAME_MAX);
	if (string_map_get(&config->annotations, ""))
		return refuse(err, "annotations: a key must not be empty");
	if (config->os.personality && config->os.personality->flags.count > 0)
		return refuse(err, "linux.personality.flags: the specification defines none");
	return hooks_check(&config->hooks, err);
}

static int check_namespaces(const struct oci_config *config, struct error *err)
{
	for_each(entry, config->os.namespaces) {
		ptrdiff_t index = entry - config->os.namespaces.items;
		if (config_namespace(config, entry->type) != entry)
			return refuse(err, "linux.namespaces[%td]: duplicate %s namespace", index,
				      oci_namespace_names[entry->type]);
		if (entry->path && entry->path[0] != '/')
			return refuse(err, "linux.namespaces[%td].path: must be an absolute path",
				      index);
	}
	return 0;
}

/* Without its namespace, each of these would change the host. */
static int check_confinement(const struct oci_config *config, struct error *err)
{
	const struct oci_linux *os = &config->os;
	const struct {
		const char *field;
		bool used;
		enum oci_namespace_type type;
	} needs[] = {
		{"hostname", config->hostname, NAMESPACE_UTS},
		{"domainname", config->domainname, NAMESPACE_UTS},
		{"linux.uidMappings", os->uid_mappings.count, NAMESPACE_USER},
		{"linux.gidMappings", os->gid_mappings.count, NAMESPACE_USER},
		{"linux.maskedPaths", os->masked_paths.count, NAMESPACE_MOUNT},
		{"linux.readonlyPaths", os->readonly_paths.count, NAMESPACE_MOUNT},
		{"linux.netDevices", os->net_devices.count, NAMESPACE_NETWORK},
		{"linux.timeOffsets", os->time_offsets.count, NAMESPACE_TIME},
	};

	for_each_in_array(need, needs)
		if (need->used && !config_namespace(config, need->type))
			return refuse(err, "%s: needs a %s namespace in linux.namespaces",
				      need->field, oci_namespace_names[need->type]);
	return 0;
}

static int check_sysctls(struct arena *arena, const struct oci_config *config, struct error *err)
{
	for_each(pair, config->os.sysctl) {
		enum oci_namespace_type type = sysctl_namespace(arena, pair->key);
		if (text_is(pair->key, "kernel.hostname"))
			return refuse(err,
				      "linux.sysctl: kernel.hostname is set by the field hostname");
		if (type == NAMESPACE_TYPES)
			return refuse(err, "linux.sysctl: %s is not confined to a namespace",
				      pair->key);
		if (!config_namespace(config, type))
			return refuse(err,
				      "linux.sysctl: %s needs a %s namespace in linux.namespaces",
				      pair->key, oci_namespace_names[type]);
	}
	return 0;
}

static int check_id_map(const char *field, const oci_id_map *map, struct error *err)
{
	if (map->count > MAX_ID_MAPPINGS)
		return refuse(err, "%s: has more than %d entries", field, MAX_ID_MAPPINGS);
	for_each(range, *map)
		if (range->size > UINT32_MAX - range->container_id ||
		    range->size > UINT32_MAX - range->host_id)
			return refuse(err, "%s[%td]: reaches beyond the highest id", field,
				      range - map->items);
	return 0;
}

static int check_new_id_map(const char *field, const oci_id_map *map, const uint32_t *used,
			    struct error *err)
{
	if (check_id_map(field, map, err) < 0)
		return err->code;
	if (map->count == 0)
		return refuse(err, "%s: is required with a new user namespace", field);
	if (!used)
		return 0;
	for_each(range, *map)
		if (*used >= range->container_id && *used - range->container_id < range->size)
			return 0;
	return refuse(err, "%s: does not map %" PRIu32 ", the id in process.user", field, *used);
}

static int check_user_namespace(const struct oci_config *config, struct error *err)
{
	const struct oci_user *user = config->process ? &config->process->user : NULL;

	if (!config_makes_namespace(config, NAMESPACE_USER))
		return 0;
	return check_new_id_map("linux.uidMappings", &config->os.uid_mappings,
				user ? &user->uid : NULL, err)
		       ?: check_new_id_map("linux.gidMappings", &config->os.gid_mappings,
					   user ? &user->gid : NULL, err);
}

static int check_mount(const struct oci_mount *mount, struct error *err)
{
	if (!*mount->destination)
		return refuse(err, "destination must not be empty");
	if (mount_is_bind(mount) && !mount->source && !string_list_has(&mount->options, "remount"))
		return refuse(err, "a bind mount needs a source");
	if (!mount->uid_mappings.count != !mount->gid_mappings.count)
		return refuse(err, "uidMappings and gidMappings must come together");
	return check_id_map("uidMappings", &mount->uid_mappings, err)
		       ?: check_id_map("gidMappings", &mount->gid_mappings, err);
}

static int check_mounts(const struct oci_config *config, struct error *err)
{
	if (config->mounts.count > MAX_MOUNTS)
		return refuse(err, "mounts: has more than %d entries", MAX_MOUNTS);
	for_each(mount, config->mounts)
		if (check_mount(mount, err) < 0)
			return fail_within(err, "mounts[%td]", mount - config->mounts.items);
	return 0;
}

static int check_absolute(const char *field, const string_list *paths, struct error *err)
{
	for (size_t i = 0; i < paths->count; i++)
		if (paths->items[i][0] != '/')
			return refuse(err, "%s[%zu]: must be an absolute path", field, i);
	return 0;
}

static int check_devices(const struct oci_config *config, struct error *err)
{
	for_each(device, config->os.devices) {
		ptrdiff_t index = device - config->os.devices.items;
		if (device->path[0] != '/')
			return refuse(err, "linux.devices[%td].path: must be an absolute path",
				      index);
		if (strlen(device->type) != 1 || !strchr("cbup", device->type[0]))
			return refuse(err,
				      "linux.devices[%td].type: \"%.40s\" is not one of c, b, u, p",
				      index, device->type);
	}
	return 0;
}

static bool is_file_name(const char *name)
{
	return *name && !strchr(name, '/') && !text_is(name, ".") && !text_is(name, "..");
}

static bool is_interface_name(const char *name)
{
	return is_file_name(name) && strlen(name) < IFNAMSIZ && !strpbrk(name, ": \t\n\v\f\r");
}

static int check_net_devices(const struct oci_config *config, struct error *err)
{
	for_each(device, config->os.net_devices) {
		const char *names[] = {device->key, device->value.name};
		for_each_in_array(name, names)
			if (*name && !is_interface_name(*name))
				return refuse(
					err, "linux.netDevices: \"%.40s\" cannot name an interface",
					*name);
	}
	return 0;
}

static int check_time_offsets(const struct oci_config *config, struct error *err)
{
	for_each(offset, config->os.time_offsets) {
		if (!text_is(offset->key, "monotonic") && !text_is(offset->key, "boottime"))
			return refuse(
				err,
				"linux.timeOffsets: \"%.40s\" is not one of monotonic, boottime",
				offset->key);
		if (!config_makes_namespace(config, NAMESPACE_TIME))
			return refuse(
				err,
				"linux.timeOffsets: cannot change a time namespace that is joined");
	}
	return 0;
}

static bool takes_errno(const char *action)
{
	return text_is(action, "SCMP_ACT_ERRNO") || text_is(action, "SCMP_ACT_TRACE");
}

static int check_seccomp(const struct oci_config *config, struct error *err)
{
	const struct oci_seccomp *seccomp = config->os.seccomp;

	if (!seccomp)
		return 0;
	if (!seccomp->default_action)
		return refuse(err, "linux.seccomp.defaultAction: is required");
	if (seccomp->default_errno_ret.set && !takes_errno(seccomp->default_action))
		return refuse(err, "linux.seccomp.defaultErrnoRet: %.40s returns no errno",
			      seccomp->default_action);
	if (seccomp->listener_metadata && !seccomp->listener_path)
		return refuse(err, "linux.seccomp.listenerMetadata: needs a listenerPath");
	for_each(rule, seccomp->syscalls) {
		ptrdiff_t index = rule - seccomp->syscalls.items;
		if (rule->names.count == 0)
			return refuse(err, "linux.seccomp.syscalls[%td].names: must name a call",
				      index);
		if (rule->errno_ret.set && !takes_errno(rule->action))
			return refuse(
				err, "linux.seccomp.syscalls[%td].errnoRet: %.40s returns no errno",
				index, rule->action);
	}
	return 0;
}

/* A misspelt key is an unknown one, so these entries would otherwise limit nothing in silence. */
int resources_check(const struct oci_resources *resources, struct error *err)
{
	for_each(device, resources->block_io.weight_device)
		if (!device->weight.set && !device->leaf_weight.set)
			return refuse(
				err,
				"linux.resources.blockIO.weightDevice[%td]: needs weight or leafWeight",
				device - resources->block_io.weight_device.items);
	for_each(device, resources->rdma)
		if (!device->value.hca_handles.set && !device->value.hca_objects.set)
			return refuse(err,
				      "linux.resources.rdma.%.100s: needs hcaHandles or hcaObjects",
				      device->key);
	return 0;
}

static int check_intel_rdt(const struct oci_config *config, struct error *err)
{
	const struct oci_intel_rdt *rdt = config->os.intel_rdt;

	if (!rdt)
		return 0;
	if (rdt->clos_id && !text_is(rdt->clos_id, "/") && !is_file_name(rdt->clos_id))
		return refuse(err, "linux.intelRdt.closID: \"%.100s\" cannot name a group",
			      rdt->clos_id);
	if (rdt->mem_bw_schema &&
	    (!text_after(rdt->mem_bw_schema, "MB:") || strchr(rdt->mem_bw_schema, '\n')))
		return refuse(err,
			      "linux.intelRdt.memBwSchema: must be one line that starts with MB:");
	for_each(line, rdt->schemata)
		if (strchr(*line, '\n'))
			return refuse(err, "linux.intelRdt.schemata: an entry must be one line");
	return 0;
}

static int check_config(struct arena *arena, struct oci_config *config, struct error *err)
{
	static int (*const checks[])(const struct oci_config *, struct error *) = {
		check_basics,  check_namespaces, check_confinement, check_user_namespace,
		check_mounts,  check_devices,	 check_net_devices, check_time_offsets,
		check_seccomp, check_intel_rdt,
	};

	drop_empty_strings(config);
	if (config->process && process_check("process.", config->process, err) < 0)
		return err->code;
	for_each_in_array(check, checks)
		if ((*check)(config, err) < 0)
			return err->code;
	if (check_absolute("linux.maskedPaths", &config->os.masked_paths, err) < 0 ||
	    check_absolute("linux.readonlyPaths", &config->os.readonly_paths, err) < 0 ||
	    resources_check(&config->os.resources, err) < 0)
		return err->code;
	return check_sysctls(arena, config, err);
}

static int refuse_other_platforms(const struct json *root, struct error *err)
{
	static const char *const platforms[] = {"freebsd", "solaris", "vm", "windows", "zos"};

	json_for_each(member, root)
		for_each_in_array(platform, platforms)
			if (member->size > 0 && strcasecmp(member->key, *platform) == 0)
				return refuse(err, "%s: is for another platform than Linux",
					      *platform);
	return 0;
}

int config_from_json(struct arena *arena, const char *name, const struct json *root,
		     struct oci_config *config, struct error *err)
{
	*config = (struct oci_config){};
	if (schema_decode(arena, name, &oci_config_schema, root, config, err) < 0)
		return err->code;
	if (refuse_other_platforms(root, err) < 0 || check_config(arena, config, err) < 0)
		return fail_within(err, "%s", name);
	return 0;
}

int config_from_bundle(struct arena *arena, const char *bundle, struct oci_config *config,
		       struct error *err)
{
	const char *path = path_absolute(arena, bundle, "config.json");
	struct json *root;

	return json_read_file(arena, AT_FDCWD, path, &root, err)
		       ?: config_from_json(arena, path, root, config, err);
}
