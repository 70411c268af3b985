"""What is done to a column, for the summary."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Treatment:
    text: str
    is_read: bool = True  # so how its cells were read matters
    is_plain_category: bool = False  # one-hot, with every level kept


CONSTANT = Treatment("no weight: constant in the training rows")
DROPPED = Treatment("dropped", is_read=False)


def set_aside(why: str) -> Treatment:
    return Treatment(f"set aside: {why}", is_read=False)
