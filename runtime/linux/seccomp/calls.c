#include "runtime/linux/seccomp/calls.h"

#include "base/arena.h"
#include "base/text.h"

const struct known_call known_calls[] = {
#define CALL(name, x86_64, arm64) {#name, NATIVE_NUMBER(x86_64, arm64)},
#include "runtime/linux/seccomp/calls.def"
#undef CALL
	{"", NO_CALL},
};
const unsigned known_call_count = COUNT_OF(known_calls) - 1;

const struct known_call *syscall_find(const char *name)
{
	for (const struct known_call *call = known_calls; call->name[0]; call++)
		if (call->name[0] == name[0] && text_is(call->name, name))
			return call;
	return NULL;
}

const char *syscall_name(int number)
{
	for (const struct known_call *call = known_calls; call->name[0]; call++)
		if (call->number == number && number != NO_CALL)
			return call->name;
	return NULL;
}
