/* Where a pool's members are: each shelf, STATE/.pools/NAME/SHELF, is a state root of its own. */
#pragma once

/* Those that are being restored, and those that are frozen and can be claimed. */
#define POOL_WARMING_FOLDER "warming"
#define POOL_READY_FOLDER "ready"
