/* Goes through CRIU's list of files before the processes end: checks it, and mends it. */
#pragma once

#include "runtime/checkpoint/subject.h"

int file_list_review(struct subject *subject, int image_dir, struct error *err);
