from harness.sessions import criu, make_pool, tidy, validator  # noqa: F401
