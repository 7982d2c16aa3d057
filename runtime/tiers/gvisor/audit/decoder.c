#include "runtime/tiers/gvisor/audit/decoder.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/path.h"
#include "base/text.h"
#include "runtime/checkpoint/criu.h"
#include "runtime/linux/seccomp/calls.h"
#include "runtime/tiers/gvisor/audit/messages.pb-c.h"

#define SOCKET_TYPE_BITS 0xf

/* Before each message, in the host's byte order. A later version's may be longer. */
struct header {
	uint16_t size, type;
	uint32_t dropped;
};

static struct pending_call *call_of(struct gvisor_decoder *decoder, const Gvisor__Context *who)
{
	return &decoder->calls[who->thread % COUNT_OF(decoder->calls)];
}

static void forget_call(struct pending_call *call)
{
	buffer_release(&call->text);
	*call = (struct pending_call){};
}

/* The thread's own, which is a blank one if it had none. */
static struct pending_call *claim_call(struct gvisor_decoder *decoder, const Gvisor__Context *who)
{
	struct pending_call *call = call_of(decoder, who);

	if (call->thread != who->thread)
		forget_call(call);
	call->thread = who->thread;
	return call;
}

static const char *name_of(const struct gvisor_decoder *decoder, uint32_t process)
{
	const struct process_name *name = &decoder->names[process % COUNT_OF(decoder->names)];

	return name->process == process ? name->text : "";
}

static void copy_name(char name[PROGRAM_NAME_SIZE], const char *text)
{
	snprintf(name, PROGRAM_NAME_SIZE, "%.*s", PROGRAM_NAME_SIZE - 1, text);
}

static void set_name(struct gvisor_decoder *decoder, uint32_t process, const char *text)
{
	struct process_name name = {process};

	copy_name(name.text, text);
	decoder->names[process % COUNT_OF(decoder->names)] = name;
}

static struct known_socket *socket_of(struct gvisor_decoder *decoder, uint32_t process, uint32_t fd)
{
	return &decoder->sockets[(process * 61ULL + fd) % COUNT_OF(decoder->sockets)];
}

static void note_arguments(struct pending_call *call, char **arguments, size_t count)
{
	size_t room = MAX_ARGUMENT_BYTES;

	buffer_release(&call->text);
	call->has_details = true;
	call->is_truncated = false;
	for (size_t i = 0; i < count; i++) {
		if (i == count - 1)
			room = MAX_ARGUMENT_BYTES;
		size_t whole = strlen(arguments[i]) + 1, size = MIN(whole, room);

		call->is_truncated |= size < whole;
		if (size == 0)
			continue;
		buffer_add(&call->text, arguments[i], size - 1);
		buffer_add(&call->text, "", 1);
		room -= size;
	}
}

static void report_execution(struct gvisor_decoder *decoder, const Gvisor__Context *who,
			     struct pending_call *call)
{
	struct activity activity = {ACTIVITY_EXECUTION,
				    .is_truncated = call->is_truncated || !call->has_details};

	copy_name(activity.name, call->name);
	set_name(decoder, who->process, call->name);
	decoder->report(decoder->context, &activity, &call->text);
	call->is_told = true;
}

static void take_start(struct gvisor_decoder *decoder, const Gvisor__Context *who,
		       const void *message)
{
	const Gvisor__Start *start = message;
	struct pending_call call = {};

	note_arguments(&call, start->arguments, start->n_arguments);
	copy_name(call.name, path_last(buffer_text(&call.text)));
	report_execution(decoder, who, &call);
	forget_call(&call);
}

static void take_clone(struct gvisor_decoder *decoder, const Gvisor__Context *who,
		       const void *message)
{
	const Gvisor__Clone *clone = message;

	set_name(decoder, clone->new_process, name_of(decoder, who->process));
}

/* It has no environment, and so may arrive where the next does not. */
static void take_execve(struct gvisor_decoder *decoder, const Gvisor__Context *who,
			const void *message)
{
	const Gvisor__Execve *execve = message;
	struct pending_call *call = claim_call(decoder, who);

	note_arguments(call, execve->arguments, execve->n_arguments);
	copy_name(call->name, path_last(execve->path));
}

/* These are the arguments that the program gets. Its path is the one after all links. */
static void take_execution(struct gvisor_decoder *decoder, const Gvisor__Context *who,
			   const void *message)
{
	const Gvisor__Execution *execution = message;
	struct pending_call *call = claim_call(decoder, who);

	note_arguments(call, execution->arguments, execution->n_arguments);
	if (!*call->name)
		copy_name(call->name, path_last(execution->path));
	report_execution(decoder, who, call);
}

static void take_open(struct gvisor_decoder *decoder, const Gvisor__Context *who,
		      const void *message)
{
	const Gvisor__Open *open = message;
	const char *base = open->folder == AT_FDCWD ? who->cwd : open->folder_path;
	struct pending_call *call = claim_call(decoder, who);
	auto_arena struct arena arena = {};
	const char *path = open->path;

	if (*path != '/' && *base == '/')
		path = path_clean(&arena, path_absolute(&arena, base, path));
	buffer_release(&call->text);
	buffer_add(&call->text, path, strnlen(path, PATH_MAX));
	call->opens_to_write = open->flags & (O_WRONLY | O_RDWR | O_CREAT);
	set_name(decoder, who->process, who->name);
}

static void take_connect(struct gvisor_decoder *decoder, const Gvisor__Context *who,
			 const void *message)
{
	const Gvisor__Connect *connect = message;
	const uint32_t fd = (uint32_t)connect->fd;
	const struct known_socket *socket = socket_of(decoder, who->process, fd);
	struct activity activity = {ACTIVITY_CONNECTION};
	struct ip_address *address = &activity.connection.address;
	union {
		struct sockaddr_in6 v6;
		struct sockaddr_in v4;
	} given = {};

	if (connect->address.len < sizeof(given.v4))
		return;
	memcpy(&given, connect->address.data, MIN(connect->address.len, sizeof(given)));
	address->family = given.v4.sin_family;
	if (address->family == AF_INET)
		memcpy(address->bytes, &given.v4.sin_addr, sizeof(given.v4.sin_addr));
	else if (address->family == AF_INET6)
		memcpy(address->bytes, &given.v6.sin6_addr, sizeof(given.v6.sin6_addr));
	else
		return;
	/* Both have it in the same place. */
	activity.connection.port = ntohs(given.v4.sin_port);
	activity.connection.is_datagram =
		socket->process == who->process && socket->fd == fd && socket->is_datagram;
	decoder->report(decoder->context, &activity, &(struct buffer){});
}

static bool is_refusal(int64_t error)
{
	return error == EPERM || error == EACCES || error == EROFS || error == ENOSYS ||
	       error == EOPNOTSUPP;
}

static void report_refusal(struct gvisor_decoder *decoder, const Gvisor__Context *who,
			   const Gvisor__Call *call, const struct pending_call *pending)
{
	struct activity activity = {
		ACTIVITY_REFUSED_CALL,
		.call = {{call->arg1, call->arg2, call->arg3, call->arg4, call->arg5, call->arg6},
			 (int32_t)call->number,
			 (int32_t)call->outcome->error,
			 who->credentials ? who->credentials->real_uid : UINT32_MAX,
			 pending->opens_to_write}};

	copy_name(activity.name, name_of(decoder, who->process));
	decoder->report(decoder->context, &activity, &pending->text);
}

static void take_call(struct gvisor_decoder *decoder, const Gvisor__Context *who,
		      const void *message)
{
	const Gvisor__Call *call = message;
	const Gvisor__Outcome *outcome = call->outcome;
	struct pending_call *pending = claim_call(decoder, who);

	if (!outcome) {
		/* An entry. What is there is left of a thread that was killed in its call. */
	} else if (call->number == CALL_execve || call->number == CALL_execveat) {
		if (!outcome->error && !pending->is_told)
			report_execution(decoder, who, pending);
	} else if (is_refusal(outcome->error)) {
		report_refusal(decoder, who, call, pending);
	} else if (call->number == CALL_socket && !outcome->error) {
		const uint32_t fd = (uint32_t)outcome->result;

		*socket_of(decoder, who->process, fd) = (struct known_socket){
			who->process, fd, (call->arg2 & SOCKET_TYPE_BITS) != SOCK_STREAM};
	}
	forget_call(pending);
}

static const struct message_type {
	uint16_t number;
	const ProtobufCMessageDescriptor *descriptor;
	void (*take)(struct gvisor_decoder *decoder, const Gvisor__Context *who,
		     const void *message);
} types[] = {
	{1, &gvisor__start__descriptor, take_start},
	{2, &gvisor__clone__descriptor, take_clone},
	{3, &gvisor__execution__descriptor, take_execution},
	{6, &gvisor__call__descriptor, take_call},
	{7, &gvisor__open__descriptor, take_open},
	{10, &gvisor__connect__descriptor, take_connect},
	{11, &gvisor__execve__descriptor, take_execve},
};

/* It is the first field of every type. */
static const Gvisor__Context *context_of(const ProtobufCMessage *message)
{
	static const Gvisor__Context nobody = GVISOR__CONTEXT__INIT;
	const char *field = (const char *)message + message->descriptor->fields[0].offset;

	return *(Gvisor__Context *const *)field ?: &nobody;
}

bool gvisor_decode(struct gvisor_decoder *decoder, const void *bytes, size_t size)
{
	auto_arena struct arena arena = {};
	ProtobufCAllocator allocator = criu_allocator(&arena);
	struct header header;

	if (size < sizeof(header))
		return false;
	memcpy(&header, bytes, sizeof(header));
	if (header.size < sizeof(header) || header.size > size)
		return false;
	/* Threads read the count before they wait for room, so it may come out of order. */
	if (header.dropped > decoder->dropped) {
		const struct activity lost = {ACTIVITY_LOST,
					      .count = header.dropped - decoder->dropped};

		decoder->report(decoder->context, &lost, &(struct buffer){});
		decoder->dropped = header.dropped;
	}
	for_each_in_array(type, types) {
		if (type->number != header.type)
			continue;
		const ProtobufCMessage *message =
			protobuf_c_message_unpack(type->descriptor, &allocator, size - header.size,
						  (const uint8_t *)bytes + header.size);
		if (message)
			type->take(decoder, context_of(message), message);
		return message != NULL;
	}
	return false;
}

void gvisor_decoder_reset(struct gvisor_decoder *decoder)
{
	for_each_in_array(call, decoder->calls)
		forget_call(call);
	*decoder = (struct gvisor_decoder){decoder->report, decoder->context};
}
