/* Calls to a systemd manager over D-Bus. */
#include <stdio.h>
#include <sys/socket.h>
#include <systemd/sd-bus.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/library.h"
#include "base/path.h"
#include "runtime/linux/cgroup/scope.h"

#define SERVICE "org.freedesktop.systemd1"
#define OBJECT "/org/freedesktop/systemd1"
#define INTERFACE SERVICE ".Manager"
#define TIMEOUT_MS 60000

// clang-format off
#define FUNCTIONS(X) \
	X(sd_bus_call) X(sd_bus_close_unref) X(sd_bus_error_free) X(sd_bus_get_property_string) \
	X(sd_bus_match_signal) X(sd_bus_message_append_basic) \
	X(sd_bus_message_close_container) X(sd_bus_message_new_method_call) \
	X(sd_bus_message_open_container) X(sd_bus_message_read) X(sd_bus_message_unref) \
	X(sd_bus_new) X(sd_bus_process) X(sd_bus_set_bus_client) X(sd_bus_set_fd) \
	X(sd_bus_slot_unref) X(sd_bus_start) X(sd_bus_wait)
#define MEMBER(name) LIBRARY_FUNCTION(name);
#define SYMBOL(name) LIBRARY_SYMBOL(lib, name),

static struct { FUNCTIONS(MEMBER) } lib;
static const struct library_symbol symbols[] = {FUNCTIONS(SYMBOL)};
// clang-format on

/* The mode of a job. */
static const struct variant replace = {"s", .text = "replace"};

/* One call of a method, and the job that it may start. */
struct bus_call {
	sd_bus *bus;
	sd_bus_message *request, *reply;
	sd_bus_error error;
	sd_bus_slot *subscription;
	const char *job;
	char job_result[32];
};

static void call_release(struct bus_call *call)
{
	lib.sd_bus_slot_unref(call->subscription);
	lib.sd_bus_message_unref(call->request);
	lib.sd_bus_message_unref(call->reply);
	lib.sd_bus_error_free(&call->error);
}
#define auto_call __attribute__((cleanup(call_release)))

void manager_close(struct manager *manager)
{
	if (manager->bus)
		manager->bus = lib.sd_bus_close_unref(manager->bus);
}

int manager_connect(const char *socket, struct manager *manager, struct error *err)
{
	auto_close int fd = unix_connect(socket, SOCK_STREAM);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0)
		return fail(err, fd, "connect to systemd at %s", socket);
	/* A manager in an outer PID namespace would take a pid of ours for somebody else's. */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.pid <= 0)
		return fail_saying(err, -EXDEV, "systemd at %s is in another PID namespace",
				   socket);
	if (library_load("libsystemd.so.0", symbols, COUNT_OF(symbols), err) < 0)
		return err->code;
	int result = lib.sd_bus_new(&manager->bus);
	if (result >= 0)
		result = lib.sd_bus_set_fd(manager->bus, fd, fd);
	if (result >= 0) {
		take_fd(&fd);
		lib.sd_bus_set_bus_client(manager->bus, !text_is(path_last(socket), "private"));
		result = lib.sd_bus_start(manager->bus);
	}
	return result < 0 ? fail(err, result, "talk to systemd at %s", socket) : 0;
}

static int call_failed(const struct bus_call *call, int code, const char *action,
		       const char *object, struct error *err)
{
	if (text_is(call->error.name, SERVICE ".UnitExists"))
		code = -EEXIST;
	if (call->error.message)
		return fail_saying(err, code, "%s %s: %s", action, object, call->error.message);
	if (call->job_result[0])
		return fail_saying(err, code, "%s %s: systemd's job ended as \"%s\"", action,
				   object, call->job_result);
	return fail(err, code, "%s %s", action, object);
}

int manager_cgroup(struct arena *arena, struct manager *manager, const char **cgroup,
		   struct error *err)
{
	auto_call struct bus_call call = {};
	auto_free char *answer = NULL;
	int result = lib.sd_bus_get_property_string(manager->bus, SERVICE, OBJECT, INTERFACE,
						    "ControlGroup", &call.error, &answer);

	if (result < 0)
		return call_failed(&call, result, "ask systemd for", "its cgroup", err);
	*cgroup = arena_string(arena, answer);
	return 0;
}

static int append_value(sd_bus_message *message, const struct variant *value)
{
	auto_arena struct arena arena = {};
	char kind = value->type[0];

	/* Both architectures are little-endian, so a narrower integer starts at the same place. */
	if (kind != 'a' && kind != '(' && kind != 'v')
		return lib.sd_bus_message_append_basic(message, kind,
						       kind == 's'   ? (const void *)value->text
						       : kind == 'd' ? (const void *)&value->real
								     : &value->number);
	const char *contents = kind == 'v' ? value->items.items->type : value->type + 1;
	if (kind == '(')
		contents = arena_copy(&arena, contents, strlen(contents) - 1);
	int result = lib.sd_bus_message_open_container(message, kind == '(' ? 'r' : kind, contents);
	for_each(item, value->items)
		if (result >= 0)
			result = append_value(message, item);
	return result < 0 ? result : lib.sd_bus_message_close_container(message);
}

static struct variant as_argument(struct arena *arena, const unit_properties *properties)
{
	struct variant list = {"a(sv)"};

	for_each(property, *properties) {
		struct variant entry = {"(sv)"};
		*array_push(arena, &entry.items) = (struct variant){"s", .text = property->name};
		*array_push(arena, &entry.items) =
			(struct variant){"v", .items = {&property->value, 1}};
		*array_push(arena, &list.items) = entry;
	}
	return list;
}

/* The last of `arguments` has no type. */
static int send_call(struct bus_call *call, const char *method, const struct variant *arguments)
{
	int result = lib.sd_bus_message_new_method_call(call->bus, &call->request, SERVICE, OBJECT,
							INTERFACE, method);

	for (; result >= 0 && arguments->type; arguments++)
		result = append_value(call->request, arguments);
	return result < 0 ? result
			  : lib.sd_bus_call(call->bus, call->request, TIMEOUT_MS * UINT64_C(1000),
					    &call->error, &call->reply);
}

static int on_job_removed(sd_bus_message *signal, void *context, sd_bus_error *error)
{
	struct bus_call *call = context;
	const char *job, *unit, *result;
	uint32_t id;

	(void)error;
	if (lib.sd_bus_message_read(signal, "uoss", &id, &job, &unit, &result) >= 0 &&
	    text_is(job, call->job))
		snprintf(call->job_result, sizeof(call->job_result), "%s", result);
	return 0;
}

/* Signals wait in a queue until sd_bus_process(), so the job's name is known by then. */
static int send_job(struct bus_call *call, const char *method, const struct variant *arguments)
{
	int64_t deadline = clock_now_ms() + TIMEOUT_MS;
	int result = lib.sd_bus_match_signal(call->bus, &call->subscription, NULL, OBJECT,
					     INTERFACE, "JobRemoved", on_job_removed, call);

	if (result >= 0)
		result = send_call(call, method, arguments);
	if (result >= 0)
		result = lib.sd_bus_message_read(call->reply, "o", &call->job);
	while ((result >= 0 || result == -EINTR) && !call->job_result[0]) {
		uint64_t left_ms = clock_timeout(deadline);
		result = left_ms == 0 ? -ETIMEDOUT : lib.sd_bus_process(call->bus, NULL);
		if (result == 0)
			result = lib.sd_bus_wait(call->bus, left_ms * 1000);
	}
	return result < 0 ? result : text_is(call->job_result, "done") ? 0 : -EIO;
}

int manager_start_unit(struct manager *manager, const char *unit, const unit_properties *properties,
		       struct error *err)
{
	auto_arena struct arena arena = {};
	auto_call struct bus_call call = {manager->bus};
	const struct variant name = {"s", .text = unit}, list = as_argument(&arena, properties);
	int result = send_job(&call, "StartTransientUnit",
			      (struct variant[]){name, replace, list, {"a(sa(sv))"}, {}});

	return result < 0 ? call_failed(&call, result, "start", unit, err) : 0;
}

int manager_change_unit(struct manager *manager, const char *unit,
			const unit_properties *properties, struct error *err)
{
	auto_arena struct arena arena = {};
	auto_call struct bus_call call = {manager->bus};
	const struct variant name = {"s", .text = unit}, list = as_argument(&arena, properties);
	const struct variant until_reboot = {"b", true};
	int result = send_call(&call, "SetUnitProperties",
			       (struct variant[]){name, until_reboot, list, {}});

	return result < 0 ? call_failed(&call, result, "change", unit, err) : 0;
}

int manager_remove_unit(struct manager *manager, const char *unit, struct error *err)
{
	auto_call struct bus_call stop = {manager->bus};
	auto_call struct bus_call reset = {manager->bus};
	const struct variant name = {"s", .text = unit};
	int result = send_job(&stop, "StopUnit", (struct variant[]){name, replace, {}});

	if (text_is(stop.error.name, SERVICE ".NoSuchUnit"))
		return 0;
	if (result < 0)
		return call_failed(&stop, result, "stop", unit, err);
	/* A unit that has failed keeps its name. For any other, this call has nothing to do. */
	send_call(&reset, "ResetFailedUnit", (struct variant[]){name, {}});
	return 0;
}
