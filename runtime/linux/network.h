/*
 * Network namespaces. One that runcage made for loopback alone carries a mark, the alias of its
 * `lo`, which only CAP_NET_ADMIN there can set. The next container of a pod may join such a one.
 */
#pragma once

#include <sys/types.h>

#include "spec/config.h"

struct network_setup {
	bool mark;
	/* Whether ports below 1024 need no capability. */
	bool low_ports;
};

/* Brings up `lo` in the namespace that the caller has just made. `proc` is from procfs_open(). */
int network_set_up(int proc, struct network_setup setup, struct error *err);

/* Returns a new namespace, set up, with no process in it. Needs the host's root. */
int network_make_namespace(struct network_setup setup, struct error *err);

/* Whether the caller's present namespace has the mark. */
bool network_is_marked(void);

/* Whether that of a process has more interfaces than a new one, or a negative errno. */
int network_has_added_interface(pid_t pid);

/* Deletes every interface that somebody added to the marked namespace of a process. */
int network_keep_loopback_only(pid_t pid, int pidfd, struct error *err);

/*
 * Moves the host's interfaces of linux.netDevices, with their addresses, to that of `pid`. If
 * `may_be_there`, it passes over one that an earlier container has left in that namespace.
 */
int network_move_devices(const struct oci_config *config, pid_t pid, bool may_be_there,
			 struct error *err);

/* A netlink socket of another namespace. Needs the host's root. */
int network_open_netlink_in(int namespace);

/*
 * Gives `lo` of the caller's namespace one more address of each family. They lead nowhere, but
 * getaddrinfo() with AI_ADDRCONFIG finds nothing in a family that has only 127.0.0.1 or ::1.
 */
int network_add_second_addresses(struct error *err);

/* Makes a range of IPv4, in host order, local to the caller's namespace, though `lo` lists none. */
int network_own_range(uint32_t first, unsigned prefix, struct error *err);
