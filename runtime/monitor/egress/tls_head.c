/* What starts a TLS connection, and the server that it names. */
#include <string.h>

#include "runtime/monitor/egress/inspection.h"
#include "runtime/monitor/egress/reader.h"

#define RECORD_ALERT 21
#define RECORD_HANDSHAKE 22
#define ALERT_SIZE 2
#define ALERT_WARNING 1
#define VERSION_MAJOR 3
#define CLIENT_HELLO 1
#define EXTENSION_SERVER_NAME 0
#define NAME_OF_HOST 0
#define VERSION_AND_RANDOM_SIZE 34

static bool read_server_name(struct reader extension, struct named_server *server)
{
	struct reader list = reader_vector(&extension, 2);
	uint32_t type = reader_number(&list, 1);
	struct reader name = reader_vector(&list, 2);

	/* With a second name, there is no telling which one the server takes. */
	if (server->text[0] || type != NAME_OF_HOST || list.size > 0 || extension.size > 0 ||
	    name.size == 0 || name.size >= sizeof(server->text) || memchr(name.bytes, 0, name.size))
		return false;
	memcpy(server->text, name.bytes, name.size);
	return true;
}

static bool read_hello(struct reader hello, struct named_server *server)
{
	reader_take(&hello, VERSION_AND_RANDOM_SIZE);
	reader_vector(&hello, 1); /* the session */
	reader_vector(&hello, 2); /* the ciphers */
	reader_vector(&hello, 1); /* the compressions */
	if (hello.size == 0)
		return !hello.overrun;

	struct reader extensions = reader_vector(&hello, 2);
	while (extensions.size > 0) {
		uint32_t type = reader_number(&extensions, 2);
		struct reader extension = reader_vector(&extensions, 2);

		if (type == EXTENSION_SERVER_NAME && !read_server_name(extension, server))
			return false;
	}
	return !extensions.overrun && hello.size == 0;
}

/*
 * HEAD_INCOMPLETE if a server could take it for TLS. One may pass over a warning before the hello,
 * and has to ignore a record's version (RFC 8446, 5.1).
 */
static enum head_result recognize(struct reader stream)
{
	uint32_t type = reader_number(&stream, 1);

	if (!stream.overrun && type != RECORD_HANDSHAKE && type != RECORD_ALERT)
		return HEAD_OTHER_PROTOCOL;
	if (reader_number(&stream, 1) == VERSION_MAJOR)
		return HEAD_INCOMPLETE;
	reader_take(&stream, 1);
	uint32_t size = reader_number(&stream, 2), first = reader_number(&stream, 1);
	if (stream.overrun)
		return HEAD_UNDECIDED;
	bool fits = type == RECORD_ALERT ? size == ALERT_SIZE && first == ALERT_WARNING
					 : size > 0 && first == CLIENT_HELLO;
	return fits ? HEAD_INCOMPLETE : HEAD_OTHER_PROTOCOL;
}

enum head_result tls_read_head(const char *bytes, size_t size, struct named_server *server)
{
	struct reader stream = {(const uint8_t *)bytes, size};
	uint8_t joined[HEAD_MAX_BYTES];
	size_t length = 0;

	*server = (struct named_server){};
	enum head_result result = recognize(stream);
	if (result != HEAD_INCOMPLETE)
		return result;
	for (;;) {
		uint32_t type = reader_number(&stream, 1);
		reader_take(&stream, 2);
		struct reader record = reader_vector(&stream, 2);

		if (stream.overrun)
			return HEAD_INCOMPLETE;
		if (type != RECORD_HANDSHAKE || record.size == 0 ||
		    record.size > sizeof(joined) - length)
			return HEAD_MALFORMED;
		memcpy(joined + length, record.bytes, record.size);
		length += record.size;

		struct reader message = {joined, length};
		if (reader_number(&message, 1) != CLIENT_HELLO)
			return HEAD_MALFORMED;
		struct reader hello = reader_vector(&message, 3);
		if (!message.overrun)
			return read_hello(hello, server) ? HEAD_COMPLETE : HEAD_MALFORMED;
	}
}
