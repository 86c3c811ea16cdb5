from tests.replay.fixtures import any_sandbox, bench, no_real_provider  # noqa: F401
