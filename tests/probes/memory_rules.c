/*
 * memory_rules FILE: writes memory of each kind, makes FILE and says "ready", for a dump.
 * At the first SIGUSR1 it changes that memory. At each, it says "right N" if all is as the kernel's
 * rules have it. Otherwise it says what is wrong, and ends.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* A multiple of every page size. */
#define HALF ((size_t)256 << 10)
#define WHOLE (2 * HALF)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define MUST(condition) must(condition, #condition)

/* What each area is filled with before the dump. */
enum {
	DISCARDED = 1,
	FREED,
	REGROWN,
	MOVED,
	REPLACED,
	SPARSE,
	READ_ONLY,
	HIDDEN,
	WIPED,
	UNFORKED,
	PRIVATE,
	SHARED,
	STATIC,
	STACK,
	BREAK,
	AREAS
};

static char *area[AREAS];
static char statics[WHOLE] __attribute__((aligned(65536)));
/* What this copy alone writes. */
static char own[16];

static void must(bool holds, const char *text)
{
	if (holds)
		return;
	printf("wrong: %s (errno %d)\n", text, errno);
	_exit(1);
}

static bool all(const char *bytes, size_t size, int value)
{
	while (size > 0 && bytes[size - 1] == value)
		size--;
	return size == 0;
}

static bool is_intact(int name)
{
	return all(area[name], WHOLE, name);
}

static bool ends_in(int name, int value)
{
	return all(area[name] + HALF, HALF, value) && all(area[name], HALF, name);
}

static bool is_own(int name)
{
	return all(area[name] + sizeof(own), WHOLE - sizeof(own), name) &&
	       memcmp(area[name], own, sizeof(own)) == 0;
}

static char *map(char *at, size_t size, int flags)
{
	char *mapped = mmap(at, size, WRITABLE, MAP_ANONYMOUS | flags, -1, 0);
	MUST(mapped != MAP_FAILED);
	return mapped;
}

static char *aligned(char *address)
{
	return address + (HALF - (size_t)address % HALF) % HALF;
}

static void prepare(char *stack)
{
	for (int name = DISCARDED; name < STATIC; name++)
		area[name] = map(NULL, WHOLE, name == SHARED ? MAP_SHARED : MAP_PRIVATE);
	area[STATIC] = statics;
	area[STACK] = aligned(stack);
	area[BREAK] = aligned(sbrk(0));
	MUST(brk(area[BREAK] + WHOLE) == 0);
	for (int name = DISCARDED; name < AREAS; name++)
		memset(area[name], name, name == SPARSE ? HALF : WHOLE);
	MUST(mprotect(area[READ_ONLY], WHOLE, PROT_READ) == 0);
	MUST(mprotect(area[HIDDEN], WHOLE, PROT_NONE) == 0);
	MUST(madvise(area[WIPED], WHOLE, MADV_WIPEONFORK) == 0);
	MUST(madvise(area[UNFORKED], WHOLE, MADV_DONTFORK) == 0);
}

static void check_in_child(void)
{
	int status;
	pid_t child = fork();
	if (child == 0) {
		MUST(all(area[WIPED], WHOLE, 0));
		MUST(madvise(area[UNFORKED], WHOLE, MADV_NORMAL) < 0 && errno == ENOMEM);
		MUST(is_own(PRIVATE) && is_intact(READ_ONLY) && ends_in(DISCARDED, 0));
		memset(area[PRIVATE], 0, WHOLE);
		_exit(0);
	}
	MUST(waitpid(child, &status, 0) == child && status == 0);
}

static __attribute__((noinline)) void grow_the_stack(void)
{
	volatile char deep[2 * WHOLE];
	for (size_t left = sizeof(deep); left > 0; left -= 1024)
		deep[left - 1] = 1;
}

static void act(void)
{
	MUST(madvise(area[STACK] + HALF, HALF, MADV_DONTNEED) == 0);
	MUST(madvise(area[STATIC] + HALF, HALF, MADV_DONTNEED) == 0);
	MUST(madvise(area[DISCARDED] + HALF, HALF, MADV_DONTNEED) == 0);
	MUST(brk(area[BREAK] + HALF) == 0 && brk(area[BREAK] + 2 * WHOLE) == 0);
	MUST(madvise(area[FREED] + HALF, HALF, MADV_FREE) == 0);
	memset(area[FREED] + HALF, AREAS, HALF);
	MUST(mremap(area[REGROWN], WHOLE, HALF, 0) == area[REGROWN]);
	MUST(mremap(area[REGROWN], HALF, WHOLE, 0) == area[REGROWN]);
	char *to = map(NULL, 2 * WHOLE, MAP_PRIVATE);
	MUST(mremap(area[MOVED], WHOLE, 2 * WHOLE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
	area[MOVED] = to;
	MUST(munmap(area[REPLACED] + HALF, HALF) == 0);
	map(area[REPLACED] + HALF, HALF, MAP_PRIVATE | MAP_FIXED_NOREPLACE);
	MUST(getrandom(area[PRIVATE], sizeof(own), 0) == sizeof(own));
	memcpy(own, area[PRIVATE], sizeof(own));
	MUST(is_intact(SHARED));
	memcpy(area[SHARED], own, sizeof(own));
	grow_the_stack();
}

static void check(void)
{
	check_in_child();
	MUST(ends_in(STACK, 0));
	MUST(ends_in(STATIC, 0));
	MUST(ends_in(DISCARDED, 0));
	MUST(ends_in(BREAK, 0) && all(area[BREAK] + WHOLE, WHOLE, 0));
	MUST(ends_in(FREED, AREAS));
	MUST(ends_in(REGROWN, 0));
	MUST(is_intact(MOVED) && all(area[MOVED] + WHOLE, WHOLE, 0));
	MUST(ends_in(REPLACED, 0));
	MUST(ends_in(SPARSE, 0));
	MUST(is_intact(WIPED) && is_intact(UNFORKED));
	MUST(is_own(PRIVATE));
	MUST(is_own(SHARED));
	MUST(getrandom(area[READ_ONLY], 1, 0) < 0 && errno == EFAULT && is_intact(READ_ONLY));
	MUST(access(area[HIDDEN], F_OK) < 0 && errno == EFAULT);
	MUST(mprotect(area[HIDDEN], WHOLE, PROT_READ) == 0 && is_intact(HIDDEN));
	MUST(mprotect(area[HIDDEN], WHOLE, PROT_NONE) == 0);
}

int main(int argc, char **argv)
{
	char stack[WHOLE + HALF];
	sigset_t signals;
	int number;

	/* A buffer would come from malloc, which moves the break. */
	setvbuf(stdout, NULL, _IONBF, 0);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prepare(stack);
	printf("ready\n");
	MUST(argc == 2 && close(creat(argv[1], 0600)) == 0);
	for (int round = 1; sigwait(&signals, &number) == 0; round++) {
		if (round == 1)
			act();
		check();
		printf("right %d\n", round);
	}
	_exit(1);
}
