from tests.support.replay_setup import any_sandbox, no_real_provider, replay_fixture  # noqa: F401
