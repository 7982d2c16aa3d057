#include "runtime/checkpoint/subject.h"

const struct subject_mount *subject_mount(const struct subject *subject, uint64_t id)
{
	for_each(mount, subject->mounts)
		if (mount->entry.id == id)
			return mount;
	return NULL;
}

int subject_note_loss(struct subject *subject, const struct error *err)
{
	if (subject->dump->options->lossless)
		return err->code;
	if (!subject->has_warned)
		warning("%s", err->message);
	subject->has_warned = true;
	return 0;
}
