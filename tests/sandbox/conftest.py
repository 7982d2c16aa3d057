from harness.sandboxes import anyones_sandbox, folder, sandbox, users_sandbox  # noqa: F401
from harness.sessions import validator  # noqa: F401
