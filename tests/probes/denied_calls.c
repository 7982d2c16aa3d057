/* denied_calls COUNT: makes that many system calls that the allowlist denies. */
#include <stdlib.h>
#include <sys/mount.h>

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		if (umount("/nothing") == 0)
			return 1;
	return 0;
}
