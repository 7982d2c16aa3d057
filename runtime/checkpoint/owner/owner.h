/*
 * runcage-criu.so is preloaded into CRIU for a container whose user namespace has an owner of its
 * own (see struct create_request). CRIU has no option for that.
 */
#pragma once

#define OWNER_LIBRARY "runcage-criu.so"
/* In CRIU's environment: the owner's uid. */
#define OWNER_VARIABLE "RUNCAGE_NAMESPACE_OWNER"
