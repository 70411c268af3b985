"""Where the runs on one preparation train."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gradsweep.core.batch import Progress, unwatched
from gradsweep.core.choice import Result, Workload, attempt, choose
from gradsweep.core.design.dataset import Dataset, Rows
from gradsweep.core.device import GPU, Device
from gradsweep.settings import Settings
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained, family_of, hyperparameters, train


class Placement:
    """The rows go to a GPU once, however many batches follow. The runs must have one objective."""

    def __init__(self, prepared: Prepared, runs: Sequence[Settings], may_use_gpu: bool = True) -> None:
        self._prepared = prepared
        self._precision = "float64" if family_of(prepared, runs[0].train).is_quadratic else runs[0].precision
        self._requested = runs[0].device if may_use_gpu and isinstance(prepared.parts["train"], Dataset) else "cpu"
        self._device = choose(self._requested, workload(prepared, runs))
        self._on_gpu: Prepared | None = None

    def do(self, work: Callable[[Prepared, Device], Result]) -> Result:
        """Call `work` with the rows on the device. Once a GPU has failed, the CPU does what is left."""

        def on(device: Device) -> Result:
            self._device = device
            self._on_gpu = (self._on_gpu or _moved(self._prepared, self._precision)) if device.is_gpu else None
            return work(self._on_gpu or self._prepared, device)

        return attempt(self._requested, self._device, on)


def train_alone(
    prepared: Prepared, settings: Settings, progress: Progress = unwatched, may_use_gpu: bool = True
) -> Trained:
    placement = Placement(prepared, [settings], may_use_gpu)
    return placement.do(lambda rows, device: train(rows, device, [settings], progress)[0])


def workload(prepared: Prepared, runs: Sequence[Settings]) -> Workload:
    rows, features = prepared.sizes["train"], len(prepared.preparation.scales)
    family = family_of(prepared, runs[0].train)
    chosen = [hyperparameters(run.train, family, rows) for run in runs]
    sample = prepared.parts["train"].sample
    return Workload.of(rows, features, family, chosen, sample.design.cells / sample.count).repeated(
        1 + len(prepared.folds)
    )


def _moved(prepared: Prepared, precision: str) -> Prepared:
    """Rows that are only scored stay in float64, so that their metrics are those of `predict`."""
    parts: dict[str, Rows] = {
        name: part.sample.on(GPU, precision if name == "train" else "float64") for name, part in prepared.parts.items()
    }
    return replace(prepared, parts=parts, folds=[_moved(fold, precision) for fold in prepared.folds])
