"""A stand-in for CuPy that computes with NumPy, refuses to mix with host arrays, and counts transfers."""

import importlib.machinery
import sys
import types
from collections import Counter

import numpy as np

traffic = Counter()
functions = set()


def _host(value):
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError("a host array was mixed with a device array")
    if isinstance(value, list | tuple):
        return type(value)(map(_host, value))
    return value.data if isinstance(value, DeviceArray) else value


def _call(function, arguments, options):
    assert "where" not in options, "CuPy has no where="
    result = function(*_host(arguments), **{key: _host(value) for key, value in options.items()})
    return DeviceArray(result) if isinstance(result, np.ndarray | np.generic) else result


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, data):
        self.data = np.asarray(data)

    def get(self):
        traffic["waits"] += 1
        return self.data.copy()

    def __bool__(self):
        return bool(self.get())

    def __array__(self, *arguments, **options):
        raise TypeError("a device array was converted implicitly")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        functions.add(ufunc.__name__)
        return _call(getattr(ufunc, method), arguments, options)

    def __array_function__(self, function, kinds, arguments, options):
        functions.add("linalg." * ("linalg" in function.__module__) + function.__name__)
        return _call(function, arguments, options)

    def __getattr__(self, name):
        if name.startswith("_") or name == "data":
            raise AttributeError(name)
        found = getattr(self.data, name)
        if callable(found):
            return lambda *arguments, **options: _call(found, arguments, options)
        return DeviceArray(found) if isinstance(found, np.ndarray) else found

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return DeviceArray(self.data[_host(index)])

    def __setitem__(self, index, value):
        self.data[_host(index)] = _host(value)


def asarray(array):
    if isinstance(array, DeviceArray):
        return array
    traffic["bytes sent"] += np.asarray(array).nbytes
    return DeviceArray(np.array(array))


def install(monkeypatch):
    cupy = types.ModuleType("cupy")
    cupy.__spec__ = importlib.machinery.ModuleSpec("cupy", None)
    cupy.asarray, cupy.cuda = asarray, types.SimpleNamespace(is_available=lambda: True)
    cupy.ndarray = DeviceArray
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    traffic.clear()
