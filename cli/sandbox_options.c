#include "cli/session.h"

#define SANDBOX(kind, ...) OPTION(kind, struct sandbox_options, __VA_ARGS__)
const struct option_spec sandbox_option_specs[] = {
	SANDBOX(FLAG, json, "json", 0, NULL, "print one verdict instead of the command's output"),
	SANDBOX(LIST, inputs, "input", 0, "PATH[:NAME]",
		"copy a file or folder into the working folder"),
	SANDBOX(TEXT, output, "output", 0, "DIR", "copy out the files made or changed there"),
	SANDBOX(LIST, mounts, "mount", 0, "SRC:DST[:rw]", "show a host path, read-only unless rw"),
	SANDBOX(LIST, env, "env", 'e', "NAME=VALUE", "set an environment variable"),
	SANDBOX(TEXT, image, "image", 0, "REF", "use this OCI image as a writable root"),
	SANDBOX(TEXT, user, "user", 'u', "NAME|UID[:GID]",
		"who runs the command; root is never the host's"),
	SANDBOX(TEXT, account, "account", 0, "NAME",
		"add this user, who runs the command in /home/NAME"),
	SANDBOX(TEXT, storage, "storage", 0, "memory|disk",
		"where files are written (default disk with --image)"),
	SANDBOX(TEXT, rootfs, "rootfs", 0, "DIR", "use this root instead of the host's programs"),
	SANDBOX(DURATION, timeout, "timeout", 0, "DURATION", "wall time (default 30s)"),
	SANDBOX(DURATION, cpu_time, "cpu-time", 0, "DURATION",
		"CPU time of all processes together"),
	SANDBOX(SIZE, memory, "memory", 0, "SIZE",
		"memory, files in memory included (default 512M)"),
	SANDBOX(TEXT, cpus, "cpus", 0, "NUMBER", "processors' worth of time (default 1)"),
	SANDBOX(COUNT, pids, "pids", 0, "COUNT", "processes and threads (default 256)"),
	SANDBOX(SIZE, disk, "disk", 0, "SIZE", "all writable space (default 256M, on disk 10G)"),
	SANDBOX(SIZE, file_size, "file-size", 0, "SIZE",
		"the size of one file (default 1G in memory)"),
	SANDBOX(SIZE, max_output, "max-output", 0, "SIZE",
		"output kept of each stream (default 1M with --json)"),
	SANDBOX(COUNT, max_files, "max-files", 0, "COUNT",
		"list at most this many files with --json"),
	SANDBOX(LIST, allow_hosts, "allow-host", 0, "NAME[:PORT]",
		"let TCP out to this name (default ports 80 and 443)"),
	SANDBOX(LIST, allow_private, "allow-private", 0, "CIDR",
		"let an allowed name resolve into this private range"),
	SANDBOX(LIST, inject_headers, "inject-header", 0, "HOST[:PORT]=FILE",
		"allow this host, and add FILE's headers to requests, unseen"),
	SANDBOX(TEXT, egress_ca, "egress-ca", 0, "FILE",
		"also trust these certificates for such a host"),
	SANDBOX(TEXT, audit, "audit", 0, "FILE", "append what the command does, as JSON Lines"),
	SANDBOX(FLAG, approve, "approve", 0, NULL, "ask on the terminal before anything runs"),
	SANDBOX(TEXT, approve_with, "approve-with", 0, "PROGRAM", "ask this program instead"),
	SANDBOX(DURATION, approve_timeout, "approve-timeout", 0, "DURATION",
		"no answer in this time means no (default 60s)"),
	SANDBOX(TEXT, isolation, "isolation", 0, "TIER",
		"namespaces, or a kernel of its own: gvisor or microvm"),
	SANDBOX(FLAG, microvm_emulate, "microvm-emulate", 0, NULL,
		"run the microVM without KVM: slow, and no security boundary"),
	SANDBOX(FLAG, tty, "tty", 't', NULL, "an interactive terminal, with no default timeout"),
	{},
};

const struct option_spec session_open_specs[] = {SESSION_OPTION_SPECS, {}};

struct sandbox_request sandbox_request_for(const struct invocation *call)
{
	const struct global_options *global = call->global;

	return (struct sandbox_request){
		.create = {.root = global->root,
			   .rootless = global->rootless,
			   .systemd_cgroup = global->systemd_cgroup},
		.profile = global->profile,
		.options = call->options,
		.progress = isatty(STDERR_FILENO) ? STDERR_FILENO : 0,
	};
}
