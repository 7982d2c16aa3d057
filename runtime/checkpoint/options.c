#include "runtime/checkpoint/options.h"

#include "base/text.h"

const char *const cgroup_mode_names[] = {"", "ignore", "soft", "full", "strict", NULL};

int cgroup_mode_from_name(const char *name, enum cgroup_mode *mode, struct error *err)
{
	for (int i = 0; cgroup_mode_names[i]; i++) {
		if (text_is(name ?: "", cgroup_mode_names[i])) {
			*mode = i;
			return 0;
		}
	}
	return refuse(err, "the cgroup mode \"%s\" is not ignore, soft, full or strict", name);
}

int criu_options_check(const struct criu_options *options, struct error *err)
{
	for_each(name, options->empty_namespaces)
		if (!text_is(*name, "network"))
			return refuse(
				err, "only the namespace \"network\" can be left empty, not \"%s\"",
				*name);
	if (options->status_fd.set && !options->lazy_pages)
		return refuse(err, "a status descriptor goes with lazy pages");
	if (options->pre_dump && options->lazy_pages)
		return refuse(err, "a pre-dump cannot have lazy pages");
	return 0;
}
