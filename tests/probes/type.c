/* Types a character into the terminal on standard input. Exits with 1 if it may not. */
#include <sys/ioctl.h>

int main(void)
{
	return ioctl(0, TIOCSTI, "x") < 0;
}
