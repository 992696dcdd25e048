"""Progress of long loops, as plain lines that read well in a terminal and in a log."""

import sys
import time
from collections.abc import Iterable, Iterator

_REPORT_INTERVAL_SECONDS = 10


def track_progress[Item](items: Iterable[Item], total: int | None, label: str) -> Iterator[Item]:
    """Yield `items`. If `label` is not empty, print the progress to stderr every `_REPORT_INTERVAL_SECONDS`."""
    start_time = last_report_time = time.monotonic()
    for done_count, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if label and done_count != total and now - last_report_time > _REPORT_INTERVAL_SECONDS:
            last_report_time = now
            status = f"{done_count} done"
            if total:
                seconds_left = (now - start_time) * (total - done_count) / done_count
                status = f"{done_count / total:.0%}, about {seconds_left:.0f} s left"
            print(f"{label}: {status}", file=sys.stderr, flush=True)
