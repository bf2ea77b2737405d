"""Progress on standard error: a bar on a terminal, and a plain line now and then anywhere else."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("gamesweep")
LINE_SECONDS = 5.0


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the fraction done."""
    started = shown = time.monotonic()

    def line(done: float) -> None:
        nonlocal shown
        if (now := time.monotonic()) - shown > LINE_SECONDS and 0 < done < 1:
            shown = now
            log.info("%s: %.0f%%, about %s left", label, 100 * done, duration((now - started) * (1 / done - 1)))

    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(label), total=1.0)
            yield lambda done: bar.update(task, completed=done)
    else:
        yield line
    log.info("%s: computed in %s", label, duration(time.monotonic() - started))
