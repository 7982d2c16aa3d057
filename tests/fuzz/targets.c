/* libFuzzer targets for runcage's own parsers. RUNCAGE_FUZZ_TARGET picks one. */
#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/checkpoint/manifest.h"
#include "runtime/monitor/egress/dns_message.h"
#include "runtime/monitor/egress/injection.h"
#include "runtime/plan/plan.h"
#include "runtime/state/record.h"
#include "runtime/tiers/gvisor/audit/decoder.h"
#include "runtime/tiers/gvisor/reports.h"
#include "sandbox/call/reply.h"
#include "sandbox/stream/frame.h"
#include "sandbox/stream/options.h"
#include "sandbox/workspace/workspace.h"
#include "shim/idle/traffic.h"
#include "shim/ttrpc.h"
#include "spec/injected_headers.h"
#include "spec/tighten.h"
#include "tests/fuzz/targets.h"

/* For the parsers that read a file of a fixed name, in the working directory. */
static void save_as(const struct input *input, const char *name)
{
	require(replace_file_at(AT_FDCWD, name, input->bytes, input->size, 0600) == 0);
}

static struct host_facts ordinary_host(struct arena *arena, const struct oci_config *config)
{
	struct host_facts facts = {.root = {HOST_PATH_ORDINARY, "/image"}};

	for (size_t i = 0; i < config->mounts.count; i++)
		*array_push(arena, &facts.sources) =
			(struct host_path){HOST_PATH_ORDINARY, "/volume"};
	return facts;
}

/* What is stored must read back, and a hardened plan must hold no privilege. */
static void plan_under(const struct input *input, const struct json *root, const char *name)
{
	const struct plan_options options = {"id", .grantable_capabilities = UINT64_MAX};
	const struct profile *profile = profile_built_in(name);
	struct oci_config config = {}, again = {};
	change_list changes = {};
	struct plan plan;

	int result = config_from_json(input->arena, "f", root, &config, input->err);
	struct host_facts facts = ordinary_host(input->arena, &config);
	result = result
			 ?: tighten_config(input->arena, profile, &facts, &config, &changes,
					   input->err);
	result = result
			 ?: plan_container(input->arena, &config, profile, &options, &plan,
					   input->err);
	require_one_line(result, input->err);
	if (result < 0)
		return;
	struct json *stored = schema_encode(input->arena, &oci_config_schema, &config);
	require(schema_decode(input->arena, "f", &oci_config_schema, stored, &again, input->err) ==
		0);
	if (profile->hardened && config.process)
		require(plan.filesystem.readonly && config.process->no_new_privileges &&
			!plan.process.capabilities.bounding &&
			!plan.process.capabilities.permitted);
}

static void fuzz_config(const struct input *input)
{
	auto_buffer struct buffer text = {};
	struct json *root, *again;
	int result = json_parse(input->arena, "f", input->bytes, input->size, &root, input->err);

	require_one_line(result, input->err);
	if (result < 0)
		return;
	json_write(root, JSON_COMPACT, &text);
	require(json_parse(input->arena, "f", text.bytes, text.size, &again, input->err) == 0);
	plan_under(input, root, "oci");
	plan_under(input, root, "untrusted");
}

static void fuzz_profile(const struct input *input)
{
	struct profile profile = {}, again = {};

	/* A path in `extends` would have the fuzzer open any file of the host. */
	if (memchr(input->bytes, '\\', input->size) || memmem(input->bytes, input->size, "/dev", 4))
		return;
	save_as(input, "profile.json");
	int result = profile_load(input->arena, "./profile.json", &profile, input->err);
	require_one_line(result, input->err);
	if (result < 0)
		return;
	struct json *stored = schema_encode(input->arena, &stored_profile_schema, &profile);
	require(schema_decode(input->arena, "f", &stored_profile_schema, stored, &again,
			      input->err) == 0);
	require(again.hardened == profile.hardened && again.network == profile.network &&
		memcmp(&again.limits, &profile.limits, sizeof(again.limits)) == 0);
}

static void fuzz_state(const struct input *input)
{
	struct record record;

	save_as(input, "state.json");
	int result = record_read(input->arena, AT_FDCWD, &record, input->err);
	require_one_line(result, input->err);
	if (result == 0)
		require(record_write(AT_FDCWD, &record, input->err) == 0 &&
			record_read(input->arena, AT_FDCWD, &record, input->err) == 0);
}

static void fuzz_manifest(const struct input *input)
{
	struct manifest manifest = {};

	save_as(input, MANIFEST_NAME);
	require_one_line(image_read(input->arena, ".", &manifest, input->err), input->err);
}

static void fuzz_ttrpc(const struct input *input)
{
	struct ttrpc_reader reader = {};
	struct ttrpc_frame frame;

	for (size_t at = 1; at < input->size; at += piece_at(input, at)) {
		buffer_add(&reader.bytes, input->bytes + at, piece_at(input, at));
		while (ttrpc_reader_next(&reader, &frame))
			if (!frame.oversized && frame.size)
				require(memmem(input->bytes, input->size, frame.payload,
					       frame.size));
	}
	buffer_release(&reader.bytes);
}

static void fuzz_dns(const struct input *input)
{
	uint8_t *message = arena_alloc(input->arena, DNS_MAX_BYTES, 1);
	struct dns_question question;

	if (input->size > DNS_MAX_BYTES ||
	    !dns_parse_query((const uint8_t *)input->bytes, input->size, &question))
		return;
	require(question.size <= input->size && memchr(question.name, '\0', sizeof(question.name)));
	memcpy(message, input->bytes, input->size);
	require(dns_make_reply(message, &question, DNS_SUCCESS, 1) <= DNS_MAX_BYTES);
}

static void fuzz_tls(const struct input *input)
{
	struct named_server server = {};

	if (tls_read_head(input->bytes, input->size, &server) == HEAD_COMPLETE)
		require(memchr(server.text, '\0', sizeof(server.text)));
}

static void fuzz_http(const struct input *input)
{
	struct inspection inspection = {.host = "example.test"};
	auto_buffer struct buffer waiting = {};

	for (size_t at = 1; at < input->size && !inspection.refusal; at += piece_at(input, at)) {
		buffer_add(&waiting, input->bytes + at, piece_at(input, at));
		buffer_consume(&waiting, inspect(&inspection, waiting.bytes, waiting.size));
	}
}

/* A second reader has to find whole requests in what goes out, each with the secret. */
static void fuzz_injection(const struct input *input)
{
	static const char secret[] = "\r\nKey: 5ecret\r\n\r\n";
	struct inspection inspection = {"example.test", EXPECT_REQUEST}, server = inspection;
	const struct injection injection = {
		&inspection, &(string_map){&(struct string_pair){"Key", "5ecret"}, 1}};
	auto_buffer struct buffer waiting = {}, sent = {};
	size_t secrets = 0;

	for (size_t at = 1; at < input->size && !inspection.refusal; at += piece_at(input, at)) {
		buffer_add(&waiting, input->bytes + at, piece_at(input, at));
		buffer_consume(&waiting, inject(&injection, waiting.bytes, waiting.size, &sent));
	}
	if (memmem(input->bytes, input->size, "5ecret", 6))
		return;
	for (size_t at = 0, size; at < sent.size; at += size) {
		const char *part = sent.bytes + at;
		bool is_head = server.stage == EXPECT_REQUEST && !server.body_left;

		if (server.stage == EXPECT_ANYTHING && !server.body_left)
			server.stage = NOT_INSPECTED;
		require((size = inspect_step(&server, part, sent.size - at)) > 0);
		const char *found = memmem(part, size, secret, strlen(secret));
		require(is_head ? found == part + size - strlen(secret)
				: !memmem(part, size, "5ecret", 6));
		require(!is_head || strcasestr(part, "\nkey:") == found + 1);
		secrets += is_head;
	}
	require(secrets || !sent.size);
}

static void fuzz_headers(const struct input *input)
{
	string_map headers = {};
	int result = header_file_parse(input->arena, "f", input->bytes, input->size, &headers,
				       input->err);

	require_one_line(result, input->err);
	for_each(header, headers)
		require(result < 0 ||
			(!strpbrk(header->key, ": \r\n") && !strpbrk(header->value, "\r\n")));
}

static void fuzz_outputs(const struct input *input)
{
	auto_buffer struct buffer array = {};
	struct json *root;

	reply_rewrite_outputs((struct reply_text){input->bytes, input->size}, &array);
	int result = json_parse(input->arena, "f", array.bytes, array.size, &root, input->err);
	/* The array adds one level. */
	require(result == 0 ? root->type == JSON_ARRAY
			    : strstr(input->err->message, "deep") != NULL);
}

static void fuzz_reply(const struct input *input)
{
	struct reply reply;

	if (!reply_parse(input->bytes, input->size, 64, &reply))
		return;
	for_each_in_array(field, reply.of)
		require(!field->bytes ||
			(field->size <= 64 && field->bytes >= input->bytes &&
			 field->bytes + field->size <= input->bytes + input->size));
}

/* The first byte says what was asked. */
static void fuzz_stream(const struct input *input)
{
	const unsigned char *asked = (const void *)(input->size >= 2 ? input->bytes : "\0");
	struct answer answer = {{asked[0] & 15, asked[1], .budget = 100}};
	uint64_t content = 0;
	struct frame frame;
	int size;

	for (size_t at = 2; at < input->size; at += size) {
		if ((size = frame_parse(input->bytes + at, input->size - at, &frame)) <= 0)
			return;
		require((size_t)size <= input->size - at && frame.size <= FRAME_MAX_BYTES);
		const char *bytes =
			arena_copy(input->arena, input->bytes + at + sizeof(frame), frame.size);
		if (!answer_accepts(&answer, &frame, bytes))
			return;
		content +=
			frame.type == FRAME_DATA && frame.channel == CHANNEL_FILE ? frame.size : 0;
		require(content <= answer.request.budget);
		/* Only a follower asks again, and a plain command is never taken for a job. */
		if (frame.type == FRAME_OUTCOME)
			require((frame.outcome.kind != OUTCOME_MORE ||
				 answer.request.kind == REQUEST_LOGS) &&
				(frame.outcome.kind < OUTCOME_TOO_MANY_JOBS ||
				 answer.request.kind >= REQUEST_JOB));
		if (frame.type == FRAME_ENTRY && frame.entry.kind <= ENTRY_FOLDER)
			require(*bytes != '/' && !strchr(bytes, '\n') &&
				!strstr(arena_printf(input->arena, "/%s/", bytes), "/../"));
	}
}

/* What can be read is written again as the same bytes. */
static void fuzz_options(const struct input *input)
{
	auto_buffer struct buffer text = {}, again = {};
	struct request_options options;

	buffer_add(&text, input->bytes, input->size);
	if (!request_options_read(input->arena, &text, &options))
		return;
	request_options_write(&options, &again);
	require(again.size == text.size && memcmp(again.bytes, text.bytes, text.size) == 0);
}

/* Each packet follows a byte with its direction and its size. */
static void fuzz_traffic(const struct input *input)
{
	struct traffic traffic = {};

	for (size_t at = 0, size; at < input->size; at += size) {
		uint8_t head = input->bytes[at++];
		size = MIN(head & 0x7fU, input->size - at);
		auto_free void *packet = malloc(size + !size);
		traffic_note(&traffic, memcpy(packet, input->bytes + at, size), size, head & 0x80);
		require(traffic.count <= MAX_CALLERS);
	}
}

static void check_activity(void *context, const struct activity *activity,
			   const struct buffer *text)
{
	(void)context;
	require(activity->kind < ACTIVITY_CAUGHT_UP && text->size <= MAX_ACTIVITY_TEXT);
	require(memchr(activity->name, '\0', sizeof(activity->name)));
	if (activity->kind == ACTIVITY_EXECUTION && text->size)
		require(text->bytes[text->size - 1] == '\0');
}

/* Each message follows two bytes with its size. */
static void fuzz_trace(const struct input *input)
{
	static struct gvisor_decoder decoder;

	decoder.report = check_activity;
	for (size_t at = 2, size; at <= input->size; at += size + 2) {
		uint16_t stated;

		memcpy(&stated, input->bytes + at - 2, sizeof(stated));
		size = MIN(stated, input->size - at);
		auto_free void *message = malloc(size + !size);
		gvisor_decode(&decoder, memcpy(message, input->bytes + at, size), size);
	}
	gvisor_decoder_reset(&decoder);
}

static void fuzz_reports(const struct input *input)
{
	examiner *const judges[] = {report_find_crash, report_find_failure,
				    report_find_entered_process};

	for_each_in_array(judge, judges) {
		char *text = arena_copy(input->arena, input->bytes, input->size);
		require_one_line((*judge)(text, &(int64_t){5}, input->err), input->err);
	}
}

static const struct target {
	const char *name;
	void (*run)(const struct input *input);
} targets[] = {
	{"config", fuzz_config},     {"profile", fuzz_profile},	    {"state", fuzz_state},
	{"manifest", fuzz_manifest}, {"ttrpc", fuzz_ttrpc},	    {"dns", fuzz_dns},
	{"tls", fuzz_tls},	     {"http", fuzz_http},	    {"reply", fuzz_reply},
	{"stream", fuzz_stream},     {"options", fuzz_options},	    {"traffic", fuzz_traffic},
	{"trace", fuzz_trace},	     {"injection", fuzz_injection}, {"headers", fuzz_headers},
	{"outputs", fuzz_outputs},   {"host", fuzz_host},	    {"multipart", fuzz_multipart},
	{"form", fuzz_form},	     {"response", fuzz_response},   {"envelope", fuzz_envelope},
	{"base64", fuzz_base64},     {"packet", fuzz_packet},	    {"utf8", fuzz_utf8},
	{"serial", fuzz_serial},     {"reports", fuzz_reports},
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	auto_arena struct arena arena = {};
	struct error err = {};

	for_each_in_array(target, targets) {
		if (text_is(target->name, getenv("RUNCAGE_FUZZ_TARGET"))) {
			target->run(&(struct input){&arena, (const char *)bytes, size, &err});
			return 0;
		}
	}
	fputs("RUNCAGE_FUZZ_TARGET names no target\n", stderr);
	abort();
}
