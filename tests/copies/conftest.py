from harness.reboot import host  # noqa: F401
from harness.sessions import criu, make_pool, tidy, validator  # noqa: F401
