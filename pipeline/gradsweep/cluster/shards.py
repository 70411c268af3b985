"""Prepared rows that stay on the cluster."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from gradsweep.cluster.connection import connect, gather, submit
from gradsweep.core.design.dataset import Dataset, Rows

T = TypeVar("T")
Change = Callable[[Dataset], Dataset]

SENT_ONCE = 10**5  # bytes of an argument, above which it goes into the object store and not with each task


@dataclass(frozen=True)
class Shards(Rows):
    parts: list[Any]  # references to datasets, none of them empty
    drawn: Dataset
    size: int  # the rows of all the parts
    changes: tuple[Change, ...] = ()  # that a worker makes whenever it reads a part, so that none is stored twice

    @property
    def sample(self) -> Dataset:
        return self.drawn

    @property
    def count(self) -> int:
        return self.size

    def map(self, function: Callable[[Dataset], T]) -> Iterable[T]:
        return gather(self._started(function))

    def changed(self, change: Change) -> "Shards":
        return replace(self, drawn=change(self.drawn), changes=(*self.changes, change))

    def summing(self, make: Callable[[Dataset], Callable[..., tuple]]) -> Callable[..., tuple]:
        functions = self._started(make)

        def summed(*arguments: Any) -> tuple:
            shared = [connect().put(each) if getattr(each, "nbytes", 0) > SENT_ONCE else each for each in arguments]
            results = gather([submit(_call, function, *shared) for function in functions])
            return functools.reduce(lambda total, each: tuple(a + b for a, b in zip(total, each, strict=True)), results)

        return summed

    def _started(self, function: Callable[[Dataset], Any]) -> list[Any]:
        return [submit(_through, part, (*self.changes, function)) for part in self.parts]


def _through(value: Any, functions: Iterable[Callable[[Any], Any]]) -> Any:
    for function in functions:
        value = function(value)
    return value


def _call(function: Callable[..., tuple], *arguments: Any) -> tuple:
    return function(*arguments)
