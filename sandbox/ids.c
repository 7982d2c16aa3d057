#include "sandbox/ids.h"

int sandbox_ids_lease(struct arena *arena, struct create_request *create, uint32_t first,
		      uint32_t count, struct error *err)
{
	(void)arena, (void)create, (void)first;
	return count == 1 ? 0 : refuse(err, "a range of ids is not built yet");
}

int sandbox_ids_renew(struct arena *arena, struct create_request *create, struct error *err)
{
	(void)arena, (void)create, (void)err;
	return 0;
}
