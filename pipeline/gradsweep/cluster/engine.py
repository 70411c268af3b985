"""Many runs: each batch is a task, and each prepared table is put in the object store once."""

import math
from collections.abc import Iterator, Sequence

from gradsweep.cluster.connection import connect, faults, gather, submit
from gradsweep.core.batch import unwatched
from gradsweep.core.choice import gains_from_gpu
from gradsweep.core.design.dataset import Dataset
from gradsweep.errors import InputError
from gradsweep.records import Job
from gradsweep.settings import Settings
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained
from gradsweep.training.batches import BATCH_RUNS, Group, Result, batches, by_objective, run_jobs
from gradsweep.training.placement import train_alone, workload

TASKS_PER_SLOT = 4  # so that a slow or lost worker holds up little
FULL_BATCH = 32  # runs, from which a batch gains little by growing


def on_cluster(work: Sequence[Group]) -> Iterator[list[Result]]:
    """Batches as they end. Only the driver writes to MLflow."""
    ray, total = connect(), sum(len(each.jobs) for each in work)
    resources, cores = (
        ray.cluster_resources(),
        [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]],
    )
    pending = []
    for each in work:
        prepared = each.prepared()
        if not isinstance(prepared.parts["train"], Dataset):  # the loop runs here, and each step is spread out
            yield from run_jobs(prepared, each.jobs)
            continue
        table = ray.put(prepared)
        for alike in by_objective(prepared, each.jobs):
            gpus = _gpus_claimed(prepared, [job.resolved for job in alike], resources["CPU"])
            if gpus:  # a task opens the card and sends it the rows, so there is one for each card
                size, threads = math.ceil(total / resources["GPU"]), 1
            else:
                each_slot = total / resources["CPU"]
                size = max(math.ceil(each_slot / TASKS_PER_SLOT), min(FULL_BATCH, math.ceil(each_slot)))
                threads = int(max(1, min(min(filter(None, cores)), resources["CPU"] // math.ceil(total / size))))
            for jobs in batches(prepared, alike, min(size, BATCH_RUNS)):
                pending.append(submit(_run_task, table, jobs, bool(gpus), num_cpus=threads, num_gpus=gpus))
    with faults():
        while pending:
            (ready,), pending = ray.wait(pending)
            yield ray.get(ready)


def train_on_cluster(prepared: Prepared, settings: Settings) -> Trained:
    gpus = _gpus_claimed(prepared, [settings], cores=1)
    return next(gather([submit(train_alone, prepared, settings, unwatched, bool(gpus), num_gpus=gpus)]))


def _gpus_claimed(prepared: Prepared, runs: Sequence[Settings], cores: float) -> int:
    """By each task of these runs, which would otherwise have that many cores. A task that claims none uses none."""
    requested, has_gpu = runs[0].device, "GPU" in connect().cluster_resources()
    if requested == "gpu" and not has_gpu:
        raise InputError("device=gpu can't run: the Ray cluster has no GPU. Use device=cpu.")
    return int(
        requested == "gpu" or (requested == "auto" and has_gpu and gains_from_gpu(workload(prepared, runs), cores))
    )


def _run_task(prepared: Prepared, jobs: Sequence[Job], may_use_gpu: bool) -> list[Result]:
    return [result for batch in run_jobs(prepared, jobs, may_use_gpu=may_use_gpu) for result in batch]
