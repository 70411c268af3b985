"""Messages and the progress bar, on standard error."""

import contextlib
import sys
from collections.abc import Callable, Iterator

from gradsweep.report.text import printable


def say(message: str = "") -> None:
    print(printable(message), file=sys.stderr)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], object]]:
    """Shown once the work has taken a while."""
    from tqdm import tqdm

    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    pace = 0.2 if sys.stderr.isatty() else 5
    with tqdm(
        desc=label, total=1, bar_format=shape, delay=max(1, pace), mininterval=pace, miniters=0, leave=False
    ) as bar:
        yield lambda share: bar.update(min(share, 1) - bar.n)
