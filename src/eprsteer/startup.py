"""Process-wide settings for commands and jobs. Library calls must not apply them to the user's process."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Raise the garbage collector's threshold, and skip the collection at exit.

    Imports create 250,000 long-lived objects. Traversing them repeatedly, and at exit, takes a third of a second.
    """
    gc.set_threshold(400_000)
    atexit.register(gc.freeze)
