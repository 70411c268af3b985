"""Many runs: each batch is a task, and each prepared table is put in the object store once."""

import math
from collections.abc import Iterator, Sequence

from gradsweep.cluster.connection import connect, faults, submit
from gradsweep.sweep.batches import BATCH_RUNS, Result, batches, run_batch
from gradsweep.sweep.plan import Group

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
        if prepared.parts["train"].shards:  # the loop runs here, and each step is spread over the cluster
            yield from (run_batch(prepared, jobs) for jobs in batches(prepared, each.jobs, BATCH_RUNS))
            continue
        slots = resources.get("GPU") or resources["CPU"]
        size = max(math.ceil(total / slots / TASKS_PER_SLOT), min(FULL_BATCH, math.ceil(total / slots)))
        threads = max(1, min(min(filter(None, cores)), resources["CPU"] // math.ceil(total / size)))
        table = ray.put(prepared)
        for jobs in batches(prepared, each.jobs, min(size, BATCH_RUNS)):
            gpus = int(jobs[0].settings.device != "cpu" and "GPU" in resources)
            pending.append(submit(run_batch, table, jobs, num_cpus=1 if gpus else int(threads), num_gpus=gpus))
    with faults():
        while pending:
            (ready,), pending = ray.wait(pending)
            yield ray.get(ready)
