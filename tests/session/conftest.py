from harness.sessions import (  # noqa: F401
    criu, make_pool, open_session, session, tidy, tier, validator)
