#include "cli/session.h"

const struct command session_forward_command = {"forward", "", ""};
