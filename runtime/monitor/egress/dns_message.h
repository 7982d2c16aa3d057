/* The DNS messages between the workload and the relay (RFC 1035). Pure. */
#pragma once

#include "spec/egress_rules.h"

#define DNS_MAX_BYTES 512
#define DNS_TYPE_A 1

struct dns_question {
	/* With dots between the labels, and '?' for each byte that a name cannot have. */
	char name[HOST_NAME_SIZE];
	uint16_t type;
	/* Of the header and the question together. */
	size_t size;
};

enum dns_outcome {
	DNS_SUCCESS = 0,
	DNS_FORMAT_ERROR = 1,
	DNS_SERVER_FAILURE = 2,
	DNS_NO_SUCH_NAME = 3,
	DNS_NOT_IMPLEMENTED = 4,
};

/* False unless it is a plain query with one question. */
bool dns_parse_query(const uint8_t *bytes, size_t size, struct dns_question *question);

/* Turns the query into its reply, and returns the size. `address` is in host order, or 0. */
size_t dns_make_reply(uint8_t message[DNS_MAX_BYTES], const struct dns_question *question,
		      enum dns_outcome outcome, uint32_t address);

/* The same for a message that is no plain query. Returns 0 if it is not to be answered. */
size_t dns_make_complaint(uint8_t message[DNS_MAX_BYTES], size_t size);
