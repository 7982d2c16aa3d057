/* Builds the options of a dump or a restore, and holds the descriptors that they name. */
#pragma once

#include "runtime/checkpoint/criu.h"

/* What the image calls the namespaces that it leaves outside. Other runtimes use the same. */
#define OUTSIDE_NETWORK_KEY "extRootNetNS"
#define OUTSIDE_PID_KEY "extRootPidNS"

#define set_option(request, name, value) \
	((request)->options.has_##name = true, (request)->options.name = (value))

typedef ARRAY(Criu__Pair *) pair_list;

struct request {
	struct criu_call call;
	Criu__Options options;
	string_list externals;
	pair_list outside_mounts;
	pair_list cgroup_roots;
	pair_list joined;
	ARRAY(Criu__Inherited *) inherited;
	ARRAY(int) owned_fds;
};

void request_close(struct request *request);
#define auto_request __attribute__((cleanup(request_close)))

/* Fills in what dumps and restores have in common. The log is `log_name` in `work_path`. */
int request_open(struct arena *arena, const struct criu_options *options, const struct plan *plan,
		 const char *work_path, const char *log_name, struct request *request,
		 struct error *err);

/* Closes `fd` with the request, and returns it. */
int request_own(struct request *request, int fd);

/* Has CRIU load runcage-criu.so. */
int request_preload(struct request *request, struct error *err);

/* Has CRIU act as that owner of the user namespace where it matters. 0 stands for root. */
int request_set_namespace_owner(struct request *request, uid_t owner, struct error *err);

void request_add_pair(struct request *request, pair_list *list, const char *key, const char *value);

/* Has the restore put a copy of `fd` where the image says `key`. */
int request_inherit(struct request *request, const char *key, int fd, struct error *err);

int request_run(struct request *request, Criu__Kind kind, struct error *err);
