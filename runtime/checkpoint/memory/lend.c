/* A dump for a fork leaves its regions out of the image. The zygote reads them from the original.
 */
#include "runtime/checkpoint/memory/zygote.h"
#include "runtime/checkpoint/subject.h"

static int fail_to_lend(struct error *err)
{
	return err->code = DUMP_CANNOT_LEND;
}

int memory_leave_out(struct subject *subject, struct error *err)
{
	struct layout *layout = &subject->layout;

	if (!subject->dump->zygote.set)
		return 0;
	if (layout_of_processes(subject->arena, &subject->processes, layout, err) < 0 ||
	    layout_publish(layout, subject->manifest, true, err) < 0 ||
	    request_preload(subject->request, err) < 0)
		return fail_to_lend(err);
	for_each(region, layout->regions)
		*array_push(subject->arena, &subject->manifest->lent_regions) =
			(struct lent_region){region->pid, region->start, region->end};
	subject->request->call.layout = layout;
	return 0;
}

/* Only the image tells whether each can be a region, and with which flags. */
int memory_lend(struct subject *subject, struct error *err)
{
	int image = subject->request->options.image_dir;
	auto_layout struct layout layout = {};

	if (subject->manifest->lent_regions.count == 0)
		return 0;
	int result = layout_of_image(subject->arena, image, subject->manifest, true, &layout, err)
			     ?: layout_make_live(subject->arena, &subject->processes, &layout, err)
			     ?: layout_publish(&layout, subject->manifest, true, err)
			     ?: zygote_load(subject->dump->zygote.value, &layout, image, err);
	return result < 0 ? fail_to_lend(err) : 0;
}
