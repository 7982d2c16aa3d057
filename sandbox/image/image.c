#include "sandbox/image/image.h"
