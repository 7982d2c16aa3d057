/*
 * No packet for 127.0.0.1 leaves gVisor's stack, so a program inside passes the allowed ports of
 * localhost on to the relay. A sandbox's init does that itself. In any other container,
 * runcage-localhost starts first, and then executes the config's program.
 */
#include <sys/mount.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "runtime/linux/mount/calls.h"
#include "runtime/tiers/gvisor/network/network.h"
#include "runtime/tiers/gvisor/network/relay_addresses.h"
#include "spec/egress_rules.h"

#define FORWARDER "runcage-localhost"

static int list_ports(const struct child *child, struct buffer *ports, struct error *err)
{
	struct egress_rules rules = {};

	if (egress_rules_parse(child->arena, &child->plan->profile->allow_hosts, &(string_list){},
			       &rules, err) < 0)
		return err->code;
	for_each(rule, rules.hosts)
		if (host_rule_covers(rule, "localhost"))
			buffer_printf(ports, "%s%u", ports->size ? " " : "", rule->port);
	return 0;
}

int localhost_open(struct child *child, struct error *err)
{
	auto_buffer struct buffer ports = {};
	const char *path;

	if (list_ports(child, &ports, err) < 0)
		return err->code;
	if (!ports.size || child->launch->io->door)
		return 0;
	if (companion_find(child->arena, FORWARDER, &path, err) < 0)
		return err->code;
	auto_close int program = open_at(AT_FDCWD, path, O_PATH);
	int tree = program < 0 ? program : mount_clone(program, false);
	if (tree < 0)
		return fail(err, tree, "open %s", path);
	child->tier_fds[GVISOR_FD_NETWORK] = tree;
	int result = mount_set_propagation(tree, MS_PRIVATE) ?: mount_make_readonly(tree, false);
	return result < 0 ? fail(err, result, "make a read-only mount of %s", path) : 0;
}

static int start_with_forwarder(struct child *child, int stage, struct oci_config *guest,
				struct error *err)
{
	static const char *options[] = {"bind", "ro", "exec"};
	auto_close int tree = take_fd(&child->tier_fds[GVISOR_FD_NETWORK]);
	auto_close int target = make_in_root(stage, FORWARDER, S_IFREG);
	int result = target < 0 ? target : mount_attach(tree, target);
	string_list words = {};

	if (result < 0)
		return fail(err, result, "give runsc " FORWARDER);
	*array_push(child->arena, &guest->mounts) = (struct oci_mount){
		.destination = "/dev/" FORWARDER,
		.type = "bind",
		.source = GVISOR_STAGE "/" FORWARDER,
		.options = {options, COUNT_OF(options)},
	};
	*array_push(child->arena, &words) = "/dev/" FORWARDER;
	for_each(word, guest->process->args)
		*array_push(child->arena, &words) = *word;
	guest->process->args = words;
	return 0;
}

int localhost_stage(struct child *child, int stage, struct oci_config *guest, struct error *err)
{
	auto_buffer struct buffer ports = {};

	if (list_ports(child, &ports, err) < 0)
		return err->code;
	if (!ports.size)
		return 0;
	environment_set(child->arena, &guest->process->env,
			arena_printf(child->arena, EGRESS_LOCALHOST_VARIABLE "=%s", ports.bytes));
	return child->launch->io->door ? 0 : start_with_forwarder(child, stage, guest, err);
}
