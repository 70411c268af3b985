"""The one-pass kernel's own instructions, which the emulation lacks, compile for each generation of cards."""

import pytest

cupy = pytest.importorskip("cupy")

from gradsweep.core.backends.cuda import one_pass  # noqa: E402
from gradsweep.core.backends.cuda.passes import Kind  # noqa: E402
from problems import family  # noqa: E402


@pytest.mark.parametrize("capability", [80, 90, 120])
@pytest.mark.parametrize(
    "kind",
    [
        Kind("float64", 1, True, False, family("logistic").formula),
        Kind("float64", 1, False, True, family("tweedie").formula),
        Kind("float32", 10, False, False, family("softmax").formula),
    ],
    ids=["logistic", "tweedie", "softmax"],
)
def test_one_pass_compiles(kind, capability):
    code = one_pass.source(kind, one_pass.Layout(groups=2, split=2, rows=32, resident=2, width=128, copy=2))
    binary, _ = cupy.cuda.compiler._NVRTCProgram(code, method="cubin").compile(
        [f"-arch=sm_{capability}", "--std=c++17"]
    )
    assert b"one_pass" in binary
