#include "sandbox/call/level.h"

/* Asked apart, as an earlier guest ignores new flags, and hangs up on what follows a new request.
 */
int guest_require(const struct guest *guest, enum guest_level level, const char *what,
		  struct error *err)
{
	const struct container *container = guest->container;
	auto_exchange struct exchange exchange = NO_EXCHANGE;
	struct message_buffer answer;

	if (container->record.has_door) {
		if (exchange_open(&exchange, guest, (struct request){REQUEST_LEVEL}, NULL, err) <
			    0 ||
		    exchange_listen(&exchange, NULL, err) < 0 ||
		    exchange_receive(&exchange, &answer, err) < 0)
			return err->code;
		int error = answer.frame.done.error;
		if (error && error != -EOPNOTSUPP)
			return fail(err, error, "reach session %s", container->id);
		if (!error && answer.frame.done.entry >= level)
			return 0;
	}
	return fail_saying(err, -EOPNOTSUPP,
			   "%s: session %s was opened by an earlier runcage, which lacks that; "
			   "open a new session",
			   what, container->id);
}
