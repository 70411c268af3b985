"""The faults that users are told about in one message, each with its exit status."""


class GradsweepError(Exception):
    status = 1


class InputError(GradsweepError, ValueError):
    """Bad input or settings, or a place that can't be read or written."""

    status = 2


class MissingArtifact(InputError):
    """A run is in the store, but one of its files is not."""


class TrainingError(GradsweepError):
    """Training gave no usable model."""

    status = 1
