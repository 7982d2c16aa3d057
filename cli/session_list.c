#include "cli/session.h"

const struct command session_list_command = {"list", "", ""};
