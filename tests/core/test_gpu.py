"""The GPU's code: on a stand-in everywhere, compiled where NVRTC is installed, and run where there is a GPU."""

import operator
from pathlib import Path

import numpy as np
import pytest

import fake_gpu
from gradsweep.core import device as devices
from gradsweep.core.fit import Setting, fit
from gradsweep.core.objectives import from_rows
from gradsweep.errors import InputError
from problems import problem

SETTINGS = [
    Setting(optimizer, rate, l2, iterations, 0, "normal")
    for optimizer in ("gd", "momentum", "nesterov", "adam", "lbfgs")
    for rate, l2, iterations in ((0.05, 0.0, 5), (0.02, 0.1, 40))
] + [Setting(l2=0.1), Setting("gd", 1e9)]


@pytest.fixture(params=["stand-in", "gpu", "gpu_fused"])
def device(request, monkeypatch):
    if request.param == "stand-in":
        fake_gpu.install(monkeypatch)
        return devices.choose("gpu", 0)
    try:
        return devices.choose(request.param, 0)
    except InputError:
        pytest.skip("there is no GPU")


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_gpu_gives_the_cpus_results(device, classes, precision):
    pytest.importorskip("numba")
    x, y = problem(classes)
    found, expected = (
        fit(from_rows(x, y, classes, precision=precision, balanced=bool(classes), device=each), SETTINGS)
        for each in (device, devices.CPU)
    )
    for a, b in zip(found, expected, strict=True):
        assert a.outcome == b.outcome
        if b.outcome != "diverged":
            assert a.costs[-1] == pytest.approx(b.costs[-1], rel=1e-9 if precision == "float64" else 1e-4)


def test_the_rows_are_sent_once_and_steps_do_not_wait(monkeypatch):
    fake_gpu.install(monkeypatch)
    x, y = problem(2, rows=5000, features=20)
    fit(from_rows(x, y, 2, device=devices.choose("gpu", 0)), [Setting("gd", 0.1, 0.1, 3200, 0)])
    assert fake_gpu.traffic["bytes sent"] < 2.3 * x.nbytes  # the rows, a buffer for the factor, and the labels
    assert fake_gpu.traffic["waits"] < 3200 / 8


def test_cupy_has_every_function_that_the_core_calls(monkeypatch):
    cupy = pytest.importorskip("cupy")
    fake_gpu.install(monkeypatch)
    for classes in (0, 2, 3):
        fit(from_rows(*problem(classes), classes, device=devices.choose("gpu", 0)), SETTINGS)
    assert {"matmul", "linalg.qr", "where"} <= fake_gpu.functions
    for name in fake_gpu.functions:
        assert callable(operator.attrgetter(name)(cupy))


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_the_fused_kernel_compiles(precision):
    cupy = pytest.importorskip("cupy")
    from cupyx.jit import _compile, _cuda_types

    from gradsweep.core.gpu_kernel import kernel

    array = _cuda_types.CArray(np.dtype(precision), 1, True, True)
    kinds = (array, array, array, _cuda_types.Scalar(np.uint32))
    result = _compile.transpile(kernel._func, ['extern "C"', "__global__"], "cuda", kinds, _cuda_types.void)
    headers = [Path(cupy.__file__).parent / "_core/include", *Path(cupy.__file__).parents[1].glob("nvidia/*/include")]
    headers += [headers[0] / "cupy/_cccl" / name for name in ("libcudacxx", "thrust", "cub")]
    source = "#include <cupy/carray.cuh>\n#include <cupy/complex.cuh>\n" + result.code
    options = [
        "-arch=sm_80",
        "--std=c++17",
        "--device-as-default-execution-space",
        *result.options,
        *(f"-I{folder}" for folder in headers),
    ]
    binary, _ = cupy.cuda.compiler._NVRTCProgram(source, method="cubin").compile(options)
    assert result.func_name.encode() in binary


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setattr(devices.importlib.util, "find_spec", lambda name: None)


def test_asking_for_a_gpu_that_is_not_there_is_a_clear_error(no_cupy, monkeypatch):
    monkeypatch.setattr(devices, "_driver_version", lambda: None)
    with pytest.raises(InputError, match=r"no NVIDIA GPU was found. Or use device=cpu"):
        devices.choose("gpu", 0)
    assert devices.choose("auto", 1e12) == devices.CPU


def test_a_gpu_without_cupy_is_pointed_out_with_the_command_for_its_driver(no_cupy, monkeypatch):
    monkeypatch.setattr(devices, "_driver_version", lambda: 13)
    assert "uv sync --extra cuda13" in devices.choose("auto", 1e12).note


def test_auto_takes_the_gpu_only_for_a_large_job(monkeypatch):
    fake_gpu.install(monkeypatch)
    monkeypatch.setattr(devices, "_driver_version", lambda: 12)
    assert devices.choose("auto", 1e12).is_gpu
    assert "device=gpu" in devices.choose("auto", 1e3).note
