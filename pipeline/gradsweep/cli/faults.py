"""Every foreseen fault ends the command with one short message and its exit status."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import NoReturn

from gradsweep.cli.terminal import say
from gradsweep.errors import GradsweepError, InputError


@contextlib.contextmanager
def reported() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except GradsweepError as error:
        _fail(str(error), error.status)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        _fail(f"A file can't be read or written: {error.strerror or error}{where}.", InputError.status)
    except MemoryError:
        _fail("There is not enough memory. Use fewer rows or features.", InputError.status)
    except KeyboardInterrupt:
        _fail("Interrupted. The same command will do what is missing.", 130)


def _fail(message: str, status: int) -> NoReturn:
    say(message)
    sys.exit(status)
