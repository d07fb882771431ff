"""Runs the CUDA backend without a GPU: its kernels are compiled as C++ and its threads run in a loop.

The stand-in for CuPy is NumPy with an array type of its own. Like CuPy's, it refuses to mix with host
arrays, so code that forgets a transfer fails here too.
"""

import ctypes
import re
import subprocess
import sys
import types

import numpy as np
import scipy.fft

PRELUDE = """
#include <math.h>
#define __global__
#define __device__
static struct { unsigned x; } blockIdx, blockDim, threadIdx;
static void atomicAdd(float* address, float value) { *address += value; }
template <class... A>
static void launch(void (*kernel)(A...), unsigned blocks, unsigned threads, void** values) {
    for (blockDim.x = threads, blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
        for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
            void** next = values;
            std::apply(kernel, std::tuple<A...>{*(A*)*next++...});
        }
}
template <class... A> static const char* kinds(void (*)(A...)) {
    static const char text[] = {(std::is_pointer<A>() ? (sizeof(std::remove_pointer_t<A>) + '0')
        : std::is_same<A, float>() ? 'f' : sizeof(A) == 8 ? 'l' : 'i')..., 0};
    return text;
}
"""


class DeviceArray(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        if out:
            options["out"] = tuple(map(_unwrapped, out))
        result = getattr(ufunc, method)(*map(_unwrapped, inputs), **options)
        return out[0] if out else _wrapped(result)

    def __setitem__(self, index, value):
        super().__setitem__(index, _unwrapped(value))


def _unwrapped(value):
    if type(value) is np.ndarray and value.ndim:
        raise TypeError("a host array was used on the device")
    return value.view(np.ndarray) if isinstance(value, DeviceArray) else value


def _wrapped(value):
    return value.view(DeviceArray) if isinstance(value, np.ndarray) else value


def _on_device(function):
    def call(*arguments, **options):
        options = {name: _unwrapped(value) for name, value in options.items()}
        return _wrapped(function(*map(_unwrapped, arguments), **options))

    return call


def _raw_module(folder, sabotage):
    class RawModule:
        def __init__(self, code):
            entries = "".join(
                f'extern "C" void run_{name}(int b, int t, void** v) {{ launch({name}, b, t, v); }}\n'
                f'extern "C" const char* kinds_{name}() {{ return kinds({name}); }}\n'
                for name in re.findall(r"^KERNEL (\w+)", code, re.MULTILINE)
            )
            source, library = folder / "kernels.cpp", folder / "kernels.so"
            source.write_text("#include <tuple>\n" + PRELUDE + sabotage(code) + entries)
            subprocess.run(
                ["g++", "-std=c++17", "-O2", "-shared", "-fPIC", "-Wno-narrowing", source, "-o", library],
                check=True,
            )
            self._library = ctypes.CDLL(str(library))

        def get_function(self, name):
            kinds = getattr(self._library, f"kinds_{name}")
            kinds.restype = ctypes.c_char_p
            scalars = {np.float32: "f", np.int32: "i", np.int64: "l"}

            def launch(grid, block, values):
                given = [str(v.itemsize) if isinstance(v, DeviceArray) else scalars[type(v)] for v in values]
                assert "".join(given) == kinds().decode(), f"wrong argument types for {name}"
                cells = [np.array(v.ctypes.data if isinstance(v, DeviceArray) else v) for v in values]
                addresses = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
                getattr(self._library, f"run_{name}")(grid[0], block[0], addresses)

            return launch

    return RawModule


def install(monkeypatch, folder, sabotage=lambda code: code):
    """Make `import cupy` give the stand-in. `sabotage` may edit the kernels' source."""
    modules = {name: types.ModuleType(name) for name in ("cupy", "cupyx", "cupyx.scipy", "cupyx.scipy.fft")}
    cupy, cupyx, cupyx_scipy, fft = modules.values()
    cupy.__getattr__ = lambda name: (
        _on_device(getattr(np, name)) if name[0] != "_" else object.__getattribute__(cupy, name)
    )
    cupy.__spec__ = np.__spec__
    cupy.ndarray, cupy.RawModule = DeviceArray, _raw_module(folder, sabotage)
    cupy.asarray = lambda values, dtype=None: _wrapped(
        np.asarray(values, dtype) if isinstance(values, DeviceArray) else np.array(values, dtype, order="C")
    )
    cupy.asnumpy = np.array
    fft.rfft, fft.irfft = _on_device(scipy.fft.rfft), _on_device(scipy.fft.irfft)
    cupyx.scipy, cupyx_scipy.fft = cupyx_scipy, fft
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setitem(sys.modules, "eureca.projector.cuda", None)  # so that undoing removes it again
    del sys.modules["eureca.projector.cuda"]
