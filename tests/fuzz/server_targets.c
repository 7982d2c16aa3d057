/* The targets for what the server reads: from clients, from sandboxes and from its own front. */
#include <ctype.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "server/front/parse/envelope.h"
#include "server/front/parse/host.h"
#include "server/front/parse/multipart.h"
#include "server/front/parse/response.h"
#include "tests/fuzz/targets.h"

/* Small, so that inputs reach it. */
#define LIMIT 200
#define FORM_DELIMITER "\r\n--boundary"

static void require_equal(const struct buffer *one, const struct buffer *other)
{
	require(one->size == other->size &&
		memcmp(buffer_text(one), buffer_text(other), one->size) == 0);
}

/* Reads all but the first byte, in pieces of that size, and writes down what it has found. */
typedef void stream_reader(const struct input *input, size_t piece, struct buffer *found);

static void require_same_in_pieces(const struct input *input, stream_reader *reader)
{
	auto_buffer struct buffer whole = {}, in_pieces = {};

	if (input->size < 2)
		return;
	reader(input, input->size, &whole);
	reader(input, piece_at(input, 1), &in_pieces);
	require_equal(&whole, &in_pieces);
}

static bool receive_piece(const struct input *input, size_t piece, size_t *at, struct buffer *in)
{
	const size_t size = MIN(piece, input->size - *at);

	buffer_add(in, input->bytes + *at, size);
	*at += size;
	return size;
}

/* No foreign name passes, and what is found in a name is what that name spells. */
void fuzz_host(const struct input *input)
{
	static const char *const ours[] = {"sandboxes.test", "localhost"};
	const string_list domains = {(const char *[]){"Sandboxes.test"}, 1};
	const char *field = arena_copy(input->arena, input->bytes, input->size);
	const int replica = replica_of(field);
	struct addressee to;
	bool is_ours = false;

	require(replica == -1 ||
		(strlen(field) == ID_LENGTH &&
		 text_after(field + 1, arena_printf(input->arena, "%02x", replica))));
	if (!host_parse(field, &domains, &to))
		return;
	require(to.domain_at < to.port_at && to.port_at <= strlen(field));
	const char *port = field + to.port_at;
	require(!*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]));
	require(!to.port == !*to.sandbox && !to.port == !to.domain_at);
	if (to.is_address) {
		require(!to.port && strspn(field, "[]:.0123456789abcdefABCDEF") >= to.port_at);
		return;
	}
	const size_t length = to.port_at - to.domain_at - (port[-1] == '.');
	for_each_in_array(name, ours)
		is_ours |= strlen(*name) == length &&
			   strncasecmp(field + to.domain_at, *name, length) == 0;
	require(is_ours);
	const char *label = arena_printf(input->arena, "%u-%s.", to.port, to.sandbox);
	const size_t zeros = strspn(field, "0");
	require(!to.port || (zeros + strlen(label) == to.domain_at &&
			     strncasecmp(field + zeros, label, strlen(label)) == 0));
}

static int note_begin(void *found, const char *name, struct error *err)
{
	(void)err;
	buffer_printf(found, "<%s%s>", name ? "file " : "", name ?: "");
	return 0;
}

static int note_content(void *found, const char *bytes, size_t size, struct error *err)
{
	(void)err;
	buffer_add(found, bytes, size);
	return 0;
}

static int note_end(void *found, struct error *err)
{
	return note_content(found, "</>", 3, err);
}

/* The first line is the Content-Type. */
static void read_multipart(const struct input *input, size_t piece, struct buffer *found)
{
	struct multipart multipart = {note_begin, note_content, note_end, found};
	const char *end = memchr(input->bytes + 1, '\n', input->size - 1);

	if (!end)
		return;
	size_t at = end + 1 - input->bytes;
	int result = multipart_open(&multipart, arena_copy(input->arena, input->bytes + 1, at - 2),
				    input->err);
	for (; result == 0 && at < input->size; at += piece) {
		result = multipart_feed(&multipart, input->bytes + at, MIN(piece, input->size - at),
					input->err);
		/* Content does not pile up. */
		require(result < 0 || multipart.stage == AFTER_BOUNDARY ||
			multipart.pending.size < multipart.delimiter.size);
	}
	result = result ?: multipart_finish(&multipart, input->err);
	require_one_line(result, input->err);
	buffer_printf(found, "%d", result);
	multipart_close(&multipart);
}

void fuzz_multipart(const struct input *input)
{
	require_same_in_pieces(input, read_multipart);
}

static void write_file_name(const char *name, struct buffer *form)
{
	for (; *name; name++) {
		if (strchr("\"\r\n", *name))
			buffer_printf(form, "%%%02X", *name);
		else
			buffer_printf(form, "%s%c", *name == '\\' ? "\\" : "", *name);
	}
}

/* Files that are written as a form are read back. NULs part their names and their contents. */
void fuzz_form(const struct input *input)
{
	const char *text = arena_copy(input->arena, input->bytes, input->size);
	auto_buffer struct buffer form = {}, expected = {}, found = {};
	bool is_spoilt = false;

	if (!input->size)
		return;
	buffer_add_text(&form, "-multipart/form-data; boundary=boundary\n");
	for (size_t at = 1; at < input->size;) {
		const char *name = text + at,
			   *content = text + MIN(at + strlen(name) + 1, input->size);
		at = content - text + strlen(content) + 1;
		const char *inner = strstr(content, FORM_DELIMITER);
		is_spoilt |= inner != NULL;
		/* A form has no way to say these. */
		if ((inner && !isalnum((unsigned char)inner[strlen(FORM_DELIMITER)])) ||
		    strstr(name, "%22") || strstr(name, "%0D") || strstr(name, "%0A") ||
		    strlen(name) > PATH_MAX)
			return;
		buffer_add_text(&form, FORM_DELIMITER "\r\nContent-Disposition: form-data; "
						      "name=\"; filename=a\"; filename=\"");
		write_file_name(name, &form);
		buffer_printf(&form, "\"\r\n\r\n%s", content);
		buffer_printf(&expected, "<file %s>%s</>", name, content);
	}
	buffer_add_text(&form, FORM_DELIMITER "--");
	buffer_add_text(&expected, "0");
	read_multipart(&(struct input){input->arena, form.bytes, form.size, input->err},
		       piece_at(input, 0), &found);
	/* Content with a line that starts like the boundary is refused, and not cut short. */
	if (is_spoilt)
		require(strcmp(found.bytes + found.size - 4, "</>0") != 0);
	else
		require_equal(&found, &expected);
}

/* A field that is passed on cannot start another, and none of the head is left out. */
static int read_head(const struct input *input, struct buffer *in, struct response *response,
		     struct buffer *found)
{
	const char *head = arena_copy(input->arena, buffer_text(in), in->size);
	const size_t before = in->size;
	int result = response_read_head(input->arena, in, response);
	size_t lines = 0;

	if (result <= 0)
		return result;
	for (size_t at = 0; at < before - in->size; at++)
		lines += head[at] == '\n';
	require(response->status >= 100 && response->status <= 999 &&
		lines == response->fields.count + 2);
	buffer_printf(found, "%u\n", response->status);
	for_each(field, response->fields) {
		require(*field->key && !strpbrk(field->key, ": \t\r\n") &&
			!strpbrk(field->value, "\r\n"));
		buffer_printf(found, "%s: %s\n", field->key, field->value);
	}
	return result;
}

static void read_response(const struct input *input, size_t piece, struct buffer *found)
{
	auto_free char *out = malloc(piece);
	auto_buffer struct buffer in = {}, body = {};
	struct response response = {};
	int result = 0;

	for (size_t at = 1; result > 0 || (result == 0 && receive_piece(input, piece, &at, &in));) {
		const bool runs_over = body.size && response.stage == BODY_CHUNK_SIZE &&
				       in.size > 2 && !text_after(in.bytes, "\r\n");
		if (response.status < 200 && response.status != 101)
			result = read_head(input, &in, &response, found);
		else if ((result = response_read_body(&response, &in, out, piece)) > 0)
			buffer_add(&body, out, result);
		/* A chunk that is longer than it has said. */
		require(!runs_over || result < 0);
	}
	buffer_add(found, body.bytes, body.size);
	buffer_printf(found, "%d %d", result, response.stage == BODY_OVER);
}

void fuzz_response(const struct input *input)
{
	require_same_in_pieces(input, read_response);
}

/* What is taken can be put into an envelope, and taken again. */
static void read_envelopes(const struct input *input, size_t piece, struct buffer *found)
{
	auto_buffer struct buffer in = {};
	struct json *message = NULL, *again;
	int result = 0;

	for (size_t at = 1; result == 0 && (message || receive_piece(input, piece, &at, &in));) {
		auto_buffer struct buffer sent = {}, one = {}, other = {};
		result = envelope_take(input->arena, &in, LIMIT, &message, input->err);
		if (result < 0 || !message)
			continue;
		envelope_add(&sent, 0, message);
		buffer_add(found, sent.bytes, sent.size);
		require(envelope_take(input->arena, &sent, SIZE_MAX, &again, input->err) == 0 &&
			again && !sent.size);
		json_write(message, JSON_COMPACT, &one);
		json_write(again, JSON_COMPACT, &other);
		require_equal(&one, &other);
	}
	require_one_line(result, input->err);
	buffer_printf(found, "%d", result);
}

void fuzz_envelope(const struct input *input)
{
	require_same_in_pieces(input, read_envelopes);
}

/* As text, each letter counts or it is refused. As bytes, they come back from either alphabet. */
void fuzz_base64(const struct input *input)
{
	const char *given = arena_copy(input->arena, input->bytes, input->size);
	const struct buffer bytes = {(char *)given, input->size};
	auto_buffer struct buffer decoded = {}, written = {}, padded = {}, bare = {};
	struct json *value;
	size_t letters = 0;

	for (const char *at = given; *at; at++)
		letters += *at != '=' && !isspace((unsigned char)*at);
	require(base64_read(given, &decoded) ? (decoded.size * 4 + 2) / 3 == letters
					     : !*buffer_text(&decoded));

	json_write(json_add_base64(input->arena, NULL, NULL, input->bytes, input->size),
		   JSON_COMPACT, &written);
	require(json_parse(input->arena, "f", written.bytes, written.size, &value, input->err) ==
		0);
	require(base64_read(value->text, &padded));
	require_equal(&padded, &bytes);
	char *text = arena_copy(input->arena, value->text, strcspn(value->text, "="));
	for (char *at = text; (at = strpbrk(at, "+/"));)
		*at = *at == '+' ? '-' : '_';
	require(base64_read(text, &bare));
	require_equal(&bare, &bytes);
}

/* Each field lies in the body with a NUL after it, and is the same once it is added to another. */
static void check_fields(struct arena *arena, const struct packet *packet, int tag)
{
	const string_list texts = packet_list(arena, packet, tag);
	auto_packet struct packet copy = {};
	size_t at = 0, copy_at = 0, count = 0, size, copy_size;

	for (const char *bytes; (bytes = packet_next(packet, tag, &at, &size)); count++) {
		require(at <= packet->body.size && bytes > packet->body.bytes &&
			bytes + size + 1 == packet->body.bytes + at && !bytes[size]);
		require(count < texts.count && text_is(texts.items[count], bytes));
		packet_add(&copy, tag, bytes, size);
		const char *copied = packet_next(&copy, tag, &copy_at, &copy_size);
		require(copied && copy_size == size && memcmp(copied, bytes, size) == 0);
	}
	require(count == texts.count && packet_number(packet, tag) == packet_number(&copy, tag));
}

static void read_packets(const struct input *input, size_t piece, struct buffer *found)
{
	auto_packet struct packet packet = {};
	auto_buffer struct buffer in = {};
	int result = 0;

	for (size_t at = 1; result > 0 || (result == 0 && receive_piece(input, piece, &at, &in));) {
		if ((result = packet_take(&in, LIMIT, &packet)) <= 0)
			continue;
		require(packet.body.size <= LIMIT);
		for (int tag = -1; tag < 3; tag++)
			check_fields(input->arena, &packet, tag);
		packet_write(&packet, found);
	}
	require(found->size < input->size &&
		memcmp(buffer_text(found), input->bytes + 1, found->size) == 0);
	buffer_printf(found, "%d", result ?: -EPIPE);
}

/* The reader of sockets has to agree with the reader of buffers. */
void fuzz_packet(const struct input *input)
{
	auto_buffer struct buffer taken = {}, received = {};
	auto_packet struct packet packet = {};
	int ends[2], result;

	/* More might not fit into the socket. */
	if (input->size < 2 || input->size > 16384)
		return;
	read_packets(input, piece_at(input, 1), &taken);
	require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	require(write(ends[1], input->bytes + 1, input->size - 1) == (ssize_t)input->size - 1);
	close(ends[1]);
	while ((result = packet_receive(ends[0], LIMIT, NO_DEADLINE, &packet, NULL)) == 0)
		packet_write(&packet, &received);
	close(ends[0]);
	buffer_printf(&received, "%d", result);
	require_equal(&taken, &received);
}

static void note_characters(const char *bytes, size_t size, struct buffer *found)
{
	for (size_t at = 0, length; at < size; at += length ?: 1) {
		uint32_t character = UINT32_MAX;
		length = utf8_decode(bytes + at, size - at, &character);
		buffer_add(found, &character, sizeof(character));
	}
}

/* No character is cut in two, and none that is whole has to wait. */
static void read_text(const struct input *input, size_t piece, struct buffer *found)
{
	auto_buffer struct buffer in = {};

	for (size_t at = 1; receive_piece(input, piece, &at, &in);) {
		const size_t held = utf8_unfinished(in.bytes, in.size), sure = in.size - held;
		require(held <= MIN(in.size, 3) &&
			(!held || !utf8_decode(in.bytes + sure, held, &(uint32_t){0})));
		note_characters(in.bytes, sure, found);
		buffer_consume(&in, sure);
	}
	note_characters(in.bytes, in.size, found);
}

void fuzz_utf8(const struct input *input)
{
	require_same_in_pieces(input, read_text);
}
