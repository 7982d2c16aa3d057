/*
 * In a user namespace, CRIU reads the image as that namespace's root. It gets a view on the stage
 * in which the files are that user's, so that on the host they can stay their owner's alone.
 */
#pragma once

#include "runtime/checkpoint/stage.h"

/* Returns the view's folder, which the stage owns. */
int image_view_make(struct arena *arena, const char *image, const struct manifest *manifest,
		    const struct oci_linux *os, struct stage *stage, struct error *err);
