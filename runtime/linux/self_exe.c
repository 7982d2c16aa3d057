#include "runtime/linux/self_exe.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/mount/calls.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define NAME "runcage-init"

static int protection_of(ElfW(Word) flags)
{
	return (flags & PF_R ? PROT_READ : 0) | (flags & PF_W ? PROT_WRITE : 0) |
	       (flags & PF_X ? PROT_EXEC : 0);
}

/* The same bytes at the same address, so this code runs on while it is being replaced. */
static int make_private(char *start, size_t size, int protection)
{
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (copy == MAP_FAILED)
		return or_errno(-1);
	memcpy(copy, start, size);
	__builtin___clear_cache(copy, copy + size);
	if (mprotect(copy, size, protection) == 0) {
		copy = mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
		return copy == MAP_FAILED ? or_errno(-1) : 0;
	}
	/* Under systemd's MemoryDenyWriteExecute=, only what a file holds may be executed. */
	munmap(copy, size);
	auto_close int file = or_errno(memfd_create(NAME, MFD_CLOEXEC));
	int result = file < 0 ? file : write_all(file, start, size);
	if (result == 0 &&
	    mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED, file, 0) == MAP_FAILED)
		return or_errno(-1);
	return result;
}

static char *page_of(uintptr_t address)
{
	return (char *)(address & ~((uintptr_t)getpagesize() - 1)); // NOLINT(*-int-to-ptr)
}

/* Not with dl_iterate_phdr(), whose lock another thread of the parent may have held. */
static int replace_segments(void)
{
	const ElfW(Phdr) *first = (void *)getauxval(AT_PHDR); // NOLINT(*-int-to-ptr)
	/* The first entry is that of the table itself. */
	uintptr_t base = (uintptr_t)first - first->p_vaddr;
	int result = first->p_type == PT_PHDR ? 0 : -ENOEXEC;

	for (size_t i = 0; i < getauxval(AT_PHNUM) && result == 0; i++) {
		const ElfW(Phdr) *segment = &first[i];
		uintptr_t address = base + segment->p_vaddr;
		char *start = page_of(address);

		if (segment->p_type == PT_LOAD && segment->p_filesz > 0)
			result = make_private(
				start,
				page_of(address + segment->p_filesz + getpagesize() - 1) - start,
				protection_of(segment->p_flags));
		/* It is listed after the segment that it is a part of. */
		else if (segment->p_type == PT_GNU_RELRO)
			result = or_errno(mprotect(
				start, page_of(address + segment->p_memsz) - start, PROT_READ));
	}
	return result;
}

static int make_empty_program(struct error *err)
{
	const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
	auto_close int file = memfd_create(NAME, flags | MFD_EXEC);

	if (file < 0 && errno == EINVAL)
		file = memfd_create(NAME, flags);
	/* The host's vm.memfd_noexec may forbid an executable memfd. */
	if (file < 0 && errno == EACCES) {
		auto_close int tree = mount_new(&(struct file_system){"tmpfs"}, err);
		if (tree < 0)
			return tree;
		if (mknodat(tree, NAME, S_IFREG | 0555, 0) < 0)
			return fail(err, -errno, "make an empty file");
		file = open_at(tree, NAME, O_RDONLY);
		return file < 0 ? fail(err, file, "open an empty file") : take_fd(&file);
	}
	if (file < 0 || fcntl(file, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_GROW | F_SEAL_WRITE) < 0)
		return fail(err, -errno, "make an empty file");
	return take_fd(&file);
}

int self_exe_disown(struct error *err)
{
	static const char title[] = NAME;
	auto_close int empty = make_empty_program(err);

	if (empty < 0)
		return fail_within(err, "protect the runtime's binary");
	int result = replace_segments();
	if (result < 0)
		return fail(err, result, "protect the runtime's binary: copy it to memory");

	/* The call sets every one of these. Only the heap's end is used for more than display. */
	uintptr_t text = (uintptr_t)title, heap_end = (uintptr_t)sbrk(0);
	struct prctl_mm_map map = {
		.start_code = text,
		.end_code = text + sizeof(title),
		.start_data = text,
		.end_data = text,
		.start_brk = heap_end,
		.brk = heap_end,
		.start_stack = (uintptr_t)&result,
		.arg_start = text,
		.arg_end = text + sizeof(title),
		.env_start = text + sizeof(title),
		.env_end = text + sizeof(title),
		.exe_fd = empty,
	};
	if (prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof(map), 0) < 0)
		return fail(err, -errno,
			    "protect the runtime's binary (needs CONFIG_CHECKPOINT_RESTORE)");
	return 0;
}
