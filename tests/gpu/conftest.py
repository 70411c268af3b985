"""These tests need a GPU, or the emulation of one that `.ci/run` uses. Their tables are small enough for that."""

import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def cupy(monkeypatch):
    cupy = pytest.importorskip("cupy")
    if not cupy.cuda.is_available():
        pytest.skip("there is no GPU")
    if "cuda_on_cpu" in sys.modules:
        _use_plain_instructions(monkeypatch)
    return cupy


@pytest.fixture
def emulation():
    """Its `counts` and `log` of launches and copies."""
    if "cuda_on_cpu" not in sys.modules:
        pytest.skip("only the emulation counts launches and copies")
    return sys.modules["cuda_on_cpu"]


def _use_plain_instructions(monkeypatch):
    from gradsweep.core.backends.cuda import card

    source, plain = card.source, {"instructions.cuh": Path(__file__).with_name("plain_instructions.cuh")}
    monkeypatch.setattr(card, "source", lambda *files, **macros: source(*(plain.get(f, f) for f in files), **macros))
