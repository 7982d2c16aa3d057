/* Gives freed memory back. The allocator alone would keep all that the busiest moment has used. */
#pragma once

/* For after something long-lived was freed. A burst of calls costs one pass over the heap. */
void heap_trim_soon(void);
