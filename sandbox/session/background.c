#include "sandbox/session/background.h"

#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"

static void drop_warning(const char *message)
{
	(void)message;
}

int background_start(const struct background *background, struct error *err)
{
	pid_t child = fork();

	if (child != 0)
		return child < 0 ? fail(err, -errno, "start %s", background->name) : 0;
	int null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
	if (null < 0 || setsid() < 0 || chdir("/") < 0 ||
	    process_set_streams((int[]){null, null, null}) < 0 ||
	    process_close_others(3, background->kept, background->kept_count) < 0)
		_exit(1);
	warning_set_handler(drop_warning);
	process_reset_signals();
	prctl(PR_SET_NAME, background->name);
	background->work(background->context);
	_exit(0);
}
