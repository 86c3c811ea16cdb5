import time
from collections.abc import Callable


def wait_until[T](
    condition: Callable[[], T | None], description: str, timeout: float = 60, poll_interval: float = 0.02
) -> T:
    """Call `condition` every `poll_interval` seconds and return its first truthy result.

    Raises TimeoutError, with `description` in the message, after `timeout` seconds.
    """
    deadline = time.monotonic() + timeout
    while True:
        result = condition()
        if result:
            return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"Timed out after {timeout:g} s waiting for {description}.")
        time.sleep(poll_interval)
