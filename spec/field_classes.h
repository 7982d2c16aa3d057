/* The one table that says, for every OCI field, what a hardened profile does with it. */
#pragma once

#include <stddef.h>

enum field_class {
	/* It arrives as the config has it. */
	FIELD_KEPT,
	/* It may be changed without a word, and some values may be refused. */
	FIELD_TIGHTENED,
	/* Some or all values are refused; the others are kept. */
	FIELD_REFUSED,
};

/* What is being tightened. */
enum occasion {
	AT_CREATE = 1 << 0,
	AT_EXEC = 1 << 1,
	AT_UPDATE = 1 << 2,
};

struct tightener;

struct field_row {
	/* The JSON path of an object, without indexes or map keys, and some of its members. */
	const char *object;
	const char *members;
	enum field_class class;
	/* The rules run in the table's order. */
	void (*rule)(struct tightener *t);
	unsigned occasions;
	/* Set where a rule also serves a profile that extends `oci`, and sees to that itself. */
	enum {
		IF_HARDENED,
		ANY_PROFILE
	} scope;
};

/* Ended by a row with no object. */
extern const struct field_row field_classes[];
