from harness.sessions import criu, make_pool, open_session, session, tidy, validator  # noqa: F401
