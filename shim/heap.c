#include "shim/heap.h"

#include <malloc.h>

#include "base/loop.h"

#define TRIM_DELAY_MS 500

static void trim(void *unused)
{
	(void)unused;
	malloc_trim(0);
}

void heap_trim_soon(void)
{
	static struct timer timer = {trim};

	if (!timer.is_set)
		timer_set(&timer, TRIM_DELAY_MS);
}
