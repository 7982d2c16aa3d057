/* runcage-egress, for a container without injected headers. */
#include "runtime/monitor/egress/egress.h"

int main(int argc, char **argv)
{
	(void)argc;
	return egress_main(argv, NULL);
}
