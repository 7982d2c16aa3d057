/* The config's mounts: which file systems it may have, where, and with what options. */
#include <inttypes.h>

#include "base/number.h"
#include "spec/tightener.h"

#define SHARED "shared rshared"
#define SHARED_REASON "shared propagation carries the container's mounts to the host"

/* The kernel's own file systems also take options that act on the host, such as release_agent. */
#define PLAIN_FLAGS "ro nosuid nodev noexec relatime noatime strictatime private rprivate"

static void tighten_proc(struct tightener *t, struct oci_mount *mount)
{
	mount_keep_options(t->arena, mount, PLAIN_FLAGS " hidepid= gid= subset=");
	mount_add_options(t->arena, mount, "nosuid noexec nodev");
}

static void tighten_read_only(struct tightener *t, struct oci_mount *mount)
{
	/* In the host's cgroup namespace, a cgroup2 shows every cgroup and resets their options. */
	if (text_is(mount->type, "cgroup2") && !config_namespace(t->config, NAMESPACE_CGROUP))
		mount->type = "cgroup";
	mount_keep_options(t->arena, mount, PLAIN_FLAGS);
	mount_add_options(t->arena, mount, "nosuid noexec nodev ro");
}

static void tighten_devpts(struct tightener *t, struct oci_mount *mount)
{
	mount_restrict(t->arena, mount, RESTRICT_SET_ID);
}

static void tighten_mqueue(struct tightener *t, struct oci_mount *mount)
{
	mount_restrict(t->arena, mount, RESTRICT_SET_ID);
	mount_restrict(t->arena, mount, RESTRICT_DEVICES);
}

/* Zero for none, and for a share of the host's memory. The last size counts. */
static uint64_t tmpfs_size(const struct oci_mount *mount)
{
	uint64_t size = 0;

	for_each(option, mount->options) {
		const char *text = text_after(*option, "size=");
		/* The planner takes quotes out, so any quoted key could turn out to be a size. */
		bool disguised = (*option)[strcspn(*option, "\"=")] == '"';
		if (disguised || text_after(*option, "nr_blocks=") ||
		    (text && parse_size(text, &size) < 0))
			size = 0;
	}
	return size;
}

static void bound_tmpfs(struct tightener *t, struct oci_mount *mount, uint64_t fallback)
{
	uint64_t asked = tmpfs_size(mount);
	uint64_t given = limit_tighter(asked ? asked : fallback, t->ceilings.disk);

	if (given == asked)
		return;
	mount_drop_options(t->arena, mount, "size= nr_blocks=");
	mount_add_options(t->arena, mount, arena_printf(t->arena, "size=%" PRIu64, given));
}

/* What a tmpfs holds counts against the memory limit, so most need no size of their own. */
static void tighten_tmpfs(struct tightener *t, struct oci_mount *mount)
{
	bool is_dev = text_is(mount->destination, "/dev");

	mount_restrict(t->arena, mount, RESTRICT_SET_ID);
	if (!is_dev)
		mount_restrict(t->arena, mount, RESTRICT_DEVICES);
	bound_tmpfs(t, mount,
		    is_dev || text_is(mount->destination, "/dev/shm") ? DEFAULT_SHM_BYTES : 0);
	/* The first mount with that source would set the size of all the writable folders. */
	if (text_is(mount->source, SCRATCH_SOURCE))
		mount->source = "tmpfs";
}

static const struct file_system {
	const char *type;
	/* The masked and read-only paths cover it only here; NULL where that does not matter. */
	const char *place;
	void (*tighten)(struct tightener *t, struct oci_mount *mount);
} file_systems[] = {
	{"tmpfs", NULL, tighten_tmpfs},
	{"devpts", NULL, tighten_devpts},
	{"mqueue", NULL, tighten_mqueue},
	{"proc", "/proc", tighten_proc},
	{"sysfs", "/sys", tighten_read_only},
	{"cgroup", "/sys/fs/cgroup", tighten_read_only},
	{"cgroup2", "/sys/fs/cgroup", tighten_read_only},
};

static const char *spell_type(const struct oci_mount *mount)
{
	return mount_is_bind(mount) ? "bind" : mount->type ? mount->type : "none";
}

static void refuse_mount(struct tightener *t, const char *field, const struct oci_mount *mount,
			 const char *reason)
{
	note_refusal(t, field,
		     arena_printf(t->arena, "a mount of type %s on %s", spell_type(mount),
				  mount->destination),
		     reason, NULL);
}

static void tighten_file_system(struct tightener *t, const char *field, struct oci_mount *mount)
{
	for_each_in_array(known, file_systems) {
		if (!text_is(known->type, mount->type))
			continue;
		if (known->place && !text_is(known->place, mount->destination))
			refuse_mount(
				t, field, mount,
				arena_printf(t->arena, "it is guarded only on %s", known->place));
		else
			known->tighten(t, mount);
		return;
	}
	refuse_mount(t, field, mount, "that type can reach the host's disks, files or kernel");
}

static const char *reason_against_place(const struct oci_mount *mount)
{
	const char *type = spell_type(mount);

	if (text_is(mount->destination, "/"))
		return "it would replace the root file system";
	if (text_is(mount->destination, "/dev") && !text_is(type, "tmpfs"))
		return "/dev must be a tmpfs, with only the standard devices";
	if (path_is_within(mount->destination, "/proc") && !text_is(type, "proc"))
		return "/proc must be the container's own";
	return NULL;
}

static void harden_mount(struct tightener *t, const char *field, struct oci_mount *mount,
			 const struct host_path *source)
{
	const char *shared = mount_find_option(mount, SHARED);
	const char *misplaced = reason_against_place(mount);

	if (mount_find_option(mount, "remount move"))
		refuse_mount(t, field, mount,
			     "a remount can change a file system of the host, or undo the profile");
	else if (shared)
		note_refusal(
			t, field,
			arena_printf(t->arena, "the option %s on %s", shared, mount->destination),
			SHARED_REASON, NULL);
	else if (mount_is_bind(mount))
		tighten_bind(t, field, mount, source);
	else
		tighten_file_system(t, field, mount);
	if (misplaced)
		refuse_mount(t, field, mount, misplaced);
}

static const char *spell_mount(struct arena *arena, const struct oci_mount *mount)
{
	return arena_printf(arena, "%s %s",
			    mount_is_bind(mount) && mount->source ? mount->source
								  : spell_type(mount),
			    spell_list(arena, &mount->options));
}

static bool same_mount(const struct oci_mount *one, const struct oci_mount *other)
{
	if (one->type != other->type || one->options.count != other->options.count ||
	    (one->source != other->source && !text_is(one->source, other->source)))
		return false;
	for (size_t i = 0; i < one->options.count; i++)
		if (!text_is(one->options.items[i], other->options.items[i]))
			return false;
	return true;
}

/* Returns whether the mount stays. */
static bool tighten_mount(struct tightener *t, struct oci_mount *mount, size_t index)
{
	static const struct host_path unseen;
	const struct host_facts *facts = t->facts;

	mount->destination = path_clean(t->arena, mount->destination);
	const struct oci_mount asked = *mount;
	const char *field = arena_printf(t->arena, "mounts[%s]", mount->destination);
	size_t noted = t->changes->count;

	if (!t->profile->service_account_token && is_service_account_token(mount)) {
		note_change(t, field, spell_mount(t->arena, mount), "removed",
			    "the service-account token is a key to the cluster");
		return false;
	}
	if (!mount_is_bind(mount))
		mount_split_options(t->arena, mount);
	if (t->profile->hardened)
		harden_mount(t, field, mount,
			     index < facts->sources.count ? &facts->sources.items[index] : &unseen);
	else if (text_is(spell_type(mount), "tmpfs"))
		bound_tmpfs(t, mount, 0);
	if (t->changes->count == noted && !same_mount(&asked, mount))
		note_change(t, field, spell_mount(t->arena, &asked), spell_mount(t->arena, mount),
			    "the profile's options for this kind of mount");
	return true;
}

void tighten_mounts(struct tightener *t)
{
	size_t kept = 0;

	if (!t->profile->hardened && t->profile->service_account_token && !t->ceilings.disk)
		return;
	for_each(mount, t->config->mounts)
		if (tighten_mount(t, mount, mount - t->config->mounts.items))
			t->config->mounts.items[kept++] = *mount;
	t->config->mounts.count = kept;
}

void refuse_shared_root(struct tightener *t)
{
	const char *propagation = t->config->os.rootfs_propagation;

	if (propagation && option_is_among(propagation, SHARED))
		note_refusal(t, "linux.rootfsPropagation", propagation, SHARED_REASON, NULL);
}

static void add_paths(struct tightener *t, const char *field, string_list *list, const char *paths,
		      const char *reason)
{
	string_list wanted = split_words(t->arena, paths), added = {};

	for_each(path, wanted)
		if (!string_list_has(list, *path))
			*array_push(t->arena, &added) = *array_push(t->arena, list) = *path;
	if (added.count > 0)
		note_change(t, field, "not listed", spell_list(t->arena, &added), reason);
}

void tighten_hidden_paths(struct tightener *t)
{
	struct oci_linux *os = &t->config->os;

	add_paths(t, "linux.maskedPaths", &os->masked_paths, USUAL_MASKED_PATHS,
		  "these tell of the host");
	add_paths(t, "linux.readonlyPaths", &os->readonly_paths, USUAL_READONLY_PATHS,
		  "these change the host");
	if (!t->config->root.readonly || last_mount_on(t, "/etc"))
		add_paths(t, "linux.readonlyPaths", &os->readonly_paths, NAME_FILES,
			  "the container's names are not the workload's to change");
}
