import time
from collections.abc import Callable


def until[T](condition: Callable[[], T], what: str = "the condition", timeout: float = 60) -> T:
    """Returns the first true value that `condition` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.05)
    return value


def until_equal[T](read: Callable[[], T], expected: T, timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while (value := read()) != expected:
        if time.monotonic() > deadline:
            raise AssertionError(f"expected {expected!r}, but it stayed {value!r}")
        time.sleep(0.05)
