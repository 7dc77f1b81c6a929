"""Waiting on a condition instead of on the clock."""

import time


def until(condition, what, seconds=30):
    """Return the first truthy value of `condition()`."""
    give_up_at = time.monotonic() + seconds
    while time.monotonic() < give_up_at:
        if result := condition():
            return result
        time.sleep(0.1)
    raise TimeoutError(f"waited {seconds:g} s for {what}")
