#include "runtime/monitor/egress/dns_message.h"

#include <ctype.h>
#include <string.h>

#include "runtime/monitor/egress/reader.h"

#define HEADER_SIZE 12
#define CLASS_INTERNET 1
#define LONGEST_LABEL 63
#define LIFETIME_SECONDS 5

/* In the header's first and second byte of flags. */
#define IS_REPLY 0x80
#define OPCODE 0x78
#define IS_AUTHORITATIVE 0x04
#define RECURSION_DESIRED 0x01
#define RECURSION_AVAILABLE 0x80

/* A question has no need of compression, so a pointer is refused like any long label. */
static bool read_name(struct reader *message, char name[HOST_NAME_SIZE])
{
	size_t length = 0;

	for (struct reader label; (label = reader_vector(message, 1)).size > 0;) {
		if (length > 0)
			name[length++] = '.';
		if (label.size > LONGEST_LABEL || length + label.size >= HOST_NAME_SIZE)
			return false;
		for (size_t i = 0; i < label.size; i++) {
			uint8_t letter = label.bytes[i];
			name[length++] = (char)(isgraph(letter) && letter != '.' ? letter : '?');
		}
	}
	name[length] = '\0';
	return true;
}

bool dns_parse_query(const uint8_t *bytes, size_t size, struct dns_question *question)
{
	struct reader message = {bytes, size};

	reader_take(&message, 2);
	if (reader_number(&message, 2) >> 8 & (IS_REPLY | OPCODE) ||
	    reader_number(&message, 2) != 1)
		return false;
	reader_take(&message, 6);
	if (!read_name(&message, question->name))
		return false;
	question->type = reader_number(&message, 2);
	if (reader_number(&message, 2) != CLASS_INTERNET)
		return false;
	question->size = size - message.size;
	return true;
}

size_t dns_make_reply(uint8_t message[DNS_MAX_BYTES], const struct dns_question *question,
		      enum dns_outcome outcome, uint32_t address)
{
	// clang-format off
	const uint8_t answer[] = {
		0xc0, HEADER_SIZE, /* the question's name */
		0, DNS_TYPE_A,
		0, CLASS_INTERNET,
		0, 0, 0, LIFETIME_SECONDS,
		0, 4, address >> 24, address >> 16, address >> 8, address,
	};
	// clang-format on

	message[2] = IS_REPLY | IS_AUTHORITATIVE | (message[2] & RECURSION_DESIRED);
	message[3] = RECURSION_AVAILABLE | outcome;
	/* The counts of answers, authorities and additions. */
	memset(message + 6, 0, 6);
	if (!address)
		return question->size;
	message[7] = 1;
	memcpy(message + question->size, answer, sizeof(answer));
	return question->size + sizeof(answer);
}

size_t dns_make_complaint(uint8_t message[DNS_MAX_BYTES], size_t size)
{
	if (size < HEADER_SIZE || message[2] & IS_REPLY)
		return 0;
	message[3] = RECURSION_AVAILABLE |
		     (message[2] & OPCODE ? DNS_NOT_IMPLEMENTED : DNS_FORMAT_ERROR);
	message[2] = IS_REPLY | (message[2] & (OPCODE | RECURSION_DESIRED));
	memset(message + 4, 0, HEADER_SIZE - 4);
	return HEADER_SIZE;
}
