/* Finds QEMU, virtiofsd and a kernel of the distribution's. */
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "runtime/tiers/microvm/microvm.h"

static int miss(const char *what, const char *package, struct error *err)
{
	return fail_saying(
		err, -ENOENT,
		"isolation microvm needs %s, which is not installed; Debian 13 has it in %s", what,
		package);
}

/* In QEMU's own installation, or else in the host's. */
static const char *find(struct arena *arena, const char *prefix, const char *name)
{
	const char *const prefixes[] = {prefix, "/usr"};

	for_each_in_array(top, prefixes) {
		const char *path = path_resolve(arena, arena_printf(arena, "%s/%s", *top, name));
		if (path)
			return path;
	}
	return NULL;
}

/* One that is built for virtual machines boots sooner. Then the newest. */
static bool is_better(const char *release, const char *best)
{
	int order = !!strstr(release, "-cloud") - !!strstr(best, "-cloud");

	return order ? order > 0 : strverscmp(release, best) > 0;
}

static void find_kernel(struct arena *arena, const char *prefix, struct microvm_parts *parts)
{
	const char *folder = arena_printf(arena, "%s/lib/modules", prefix);
	auto_closedir DIR *listing = open_listing(AT_FDCWD, folder);

	for (struct dirent *entry; listing && (entry = next_entry(listing));) {
		const char *release = entry->d_name;
		const char *modules = arena_printf(arena, "%s/%s", folder, release);
		const char *kernel = path_resolve(
			arena, arena_printf(arena, "%s/../boot/vmlinuz-%s", prefix, release));
		if (!kernel)
			kernel = path_resolve(arena, arena_printf(arena, "%s/vmlinuz", modules));
		if (!kernel || (parts->kernel && !is_better(release, path_last(parts->modules))))
			continue;
		parts->kernel = kernel;
		parts->modules = modules;
	}
}

int microvm_find_parts(struct arena *arena, struct microvm_parts *parts, struct error *err)
{
	const char *qemu = program_find(arena, QEMU_NAME);

	*parts = (struct microvm_parts){.qemu = qemu ? path_resolve(arena, qemu) : NULL};
	if (!parts->qemu)
		return miss(QEMU_NAME, "qemu-system-x86", err);
	parts->prefix = path_clean(arena, arena_printf(arena, "%s/../..", parts->qemu));
	/* Its container is shown that folder. */
	if (text_is(parts->prefix, "/"))
		return refuse(err, "%s has to be in an installation such as /usr or /opt/qemu",
			      qemu);
	parts->firmware = find(arena, parts->prefix, "share/qemu/qboot.rom");
	if (!parts->firmware)
		return miss("QEMU's firmware qboot.rom", "qemu-system-data", err);
	parts->virtiofsd = find(arena, parts->prefix, "libexec/virtiofsd");
	if (!parts->virtiofsd)
		return miss("virtiofsd 1.11 or later", "virtiofsd", err);
	find_kernel(arena, parts->prefix, parts);
	if (!parts->kernel)
		find_kernel(arena, "/usr", parts);
	if (!parts->kernel)
		return miss("a kernel in /boot, with its modules", "linux-image-cloud-amd64", err);
	return companion_find(arena, "runcage-vmm", &parts->vmm, err)
		       ?: companion_find(arena, "runcage-agent", &parts->agent, err);
}
