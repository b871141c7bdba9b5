"""ncnn's Vulkan layers on one workload. README.md has the output format.

The Python binding cannot name a device tensor, but an Extractor keeps its device blobs between
calls to extract(). So each net ends in two Noop layers that tie a one-element token to large blobs:
extracting `ready` uploads the input (not timed), and extracting `done` records the layers, submits,
waits and downloads nothing but the token (timed).

On the device ncnn interleaves the outermost axis in fours when it can, so its inputs and outputs
are in that layout rather than row-major. The conversions happen on upload and download, untimed.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import ncnn
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
Shape = tuple[int, ...]
# Its type, its parameters and the shape of its output, if that is known.
Layer = tuple[str, str, Shape | None]

RNG = np.random.default_rng(1)
TOKEN = np.ones(1, np.float32)
SCALE = np.ones(1, np.float32).tobytes()  # The one weight of Quantize.


def random(*shape: int) -> Array:
    """Multiples of 1/1024 in (0, 1]: never zero, and exact in f16."""
    return (RNG.integers(1, 1025, shape) / 1024).astype(np.float32)


def hint(shape: Shape) -> list[int]:
    """A blob's shape as a .param file gives it: rank, w, h, d, c."""
    sizes = list(reversed(shape))
    if len(sizes) == 3:
        sizes.insert(2, 1)
    return [len(shape), *sizes, *[1] * (4 - len(sizes))]


def load(branches: list[list[Layer]], shape: Shape | None = None, storage: str = "f32") -> Any:
    """A net that applies each branch to one input.

    Given the input's `shape`, the net carries shape hints and ncnn specialises its shaders for them.
    """
    # Bytes cannot be uploaded on every device, so they are converted there, outside the timed part.
    enter = "Quantize" if storage == "int8" else "Split"
    ids = range(len(branches))
    starts = ["x_up"] + [f"b{i}_0" for i in ids]
    ends = [f"b{i}_{len(branches[i])}" for i in ids]
    shapes: dict[str, Shape | None] = dict.fromkeys(["x", "x_stored", *starts], shape)
    layers = [
        ("Input", [], ["x"], ""),
        ("Input", [], ["token"], ""),
        (enter, ["x"], ["x_stored"], ""),
        ("Split", ["x_stored"], starts, ""),
        ("Split", ["token"], ["token_up", "token_run"], ""),
        ("Noop", ["token_up", "x_up"], ["ready", "x_unused"], ""),
    ]
    for i, branch in enumerate(branches):
        for k, (kind, params, out_shape) in enumerate(branch):
            layers.append((kind, [f"b{i}_{k}"], [f"b{i}_{k + 1}"], params))
            shapes[f"b{i}_{k + 1}"] = out_shape
    layers.append(("Noop", ["token_run"] + ends, ["done"] + [f"y{i}" for i in ids], ""))

    lines = ["7767517", f"{len(layers)} {sum(len(layer[2]) for layer in layers)}"]
    for n, (kind, ins, outs, params) in enumerate(layers):
        if shape and outs[0] in shapes:
            numbers = [number for name in outs for number in hint(shapes[name] or ())]
            params += f" -23330={len(numbers)},{','.join(map(str, numbers))}"
        lines.append(f"{kind} l{n} {len(ins)} {len(outs)} {' '.join(ins + outs)} {params}")

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = storage == "f16"
    net.opt.use_fp16_arithmetic = net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    net.opt.num_threads = 1
    if net.load_param_mem("\n".join(lines) + "\n") or net.load_model_mem(SCALE):
        sys.exit("the net did not load")
    on_cpu = {layer.type for layer in net.layers() if not layer.support_vulkan} - {"Input"}
    if on_cpu or not net.opt.use_vulkan_compute:
        sys.exit(f"not on Vulkan: {on_cpu or 'the net'}")
    return net


def extract(extractor: Any, name: str) -> Any:
    status, mat = extractor.extract(name)
    if status:
        sys.exit(f"extracting {name} failed with {status}")
    return mat


def sample(net: Any, x: Array, expected: Sequence[Array] = ()) -> tuple[float, bool]:
    """Milliseconds of one run, and whether its outputs equal `expected`."""
    with net.create_extractor() as extractor:
        extractor.input("x", ncnn.Mat(x).clone())
        extractor.input("token", ncnn.Mat(TOKEN).clone())
        extract(extractor, "ready")
        begin = time.perf_counter()
        extract(extractor, "done")
        ms = (time.perf_counter() - begin) * 1e3
        outputs = (np.array(extract(extractor, f"y{i}")) for i in range(len(expected)))
        return ms, all(map(np.array_equal, outputs, expected))


def report(right: bool, ms: float, how: str) -> None:
    print("ok" if right else "wrong", ms, how, sep="\t")


def measure(
    how: str, x: Array, branches: list[list[Layer]], expected: list[Array], storage: str = "f32"
) -> None:
    for shape, variant in (
        (x.shape, "(pack4 layout, shape hints)"),
        (None, "(pack4 layout, no hints)"),
    ):
        net = load(branches, shape, storage)
        _, right = sample(net, x, expected)
        sample(net, x)
        report(right, statistics.median(sample(net, x)[0] for _ in range(21)), f"{how} {variant}")


def skip(reason: str) -> None:
    print("skip", "", reason, sep="\t")


def crop(start: Shape, size: Shape) -> Layer:
    """Parameter ids run from the innermost axis: offsets 0 to 2, sizes 3 to 5."""
    axes = enumerate(zip(reversed(start), reversed(size)))
    return "Crop", " ".join(f"{k}={at} {k + 3}={n}" for k, (at, n) in axes), size


def window(x: Array, start: Shape, size: Shape) -> Array:
    return x[tuple(slice(at, at + n) for at, n in zip(start, size))]


def slice_workload(shape: Shape, start: Shape, size: Shape, storage: str = "f32") -> None:
    x = random(*shape)
    measure("Crop", x, [[crop(start, size)]], [window(x, start, size)], storage)


HALO = "Padding", "0=1 1=1 2=1 3=1"


def halo(x: Array) -> Array:
    return np.pad(x, [(0, 0), (1, 1), (1, 1)])


def pad_nchw() -> None:
    x = random(64, 224, 224)
    measure("Padding", x, [[(*HALO, (64, 226, 226))]], [halo(x)])


def pad_u8() -> None:
    x = RNG.integers(1, 128, (720, 1280, 3)).astype(np.float32)
    expected = np.pad(x, [(3, 3), (3, 3), (0, 0)], constant_values=114)
    padding = "Padding", "0=3 1=3 7=3 8=3 5=114.0", expected.shape
    measure("Padding on int8", x, [[padding]], [expected], "int8")


def transpose_nhwc() -> None:
    x = random(64, 224, 224)
    measure("Permute", x, [[("Permute", "0=3", (224, 224, 64))]], [x.transpose(1, 2, 0)])


def chain_window() -> None:
    x = random(222, 222, 96)
    padded = np.pad(x, [(0, 2), (0, 2), (0, 0)])
    expected = padded.reshape(32, 7, 32, 7, 96).transpose(0, 2, 1, 3, 4).reshape(1024, 49, 96)
    # The last two of the five axes stay together, so four are enough.
    chain: list[Layer] = [
        ("Padding", "1=2 8=2", (224, 224, 96)),
        ("Reshape", "0=672 1=32 11=7 2=32", (32, 7, 32, 672)),
        ("Permute", "0=2", (32, 32, 7, 672)),
        ("Reshape", "0=96 1=49 2=1024", (1024, 49, 96)),
    ]
    measure("Padding, Reshape, Permute, Reshape", x, [chain], [expected])


def small_ops() -> None:
    x, size = random(64, 64), (32, 32)
    starts = [(i % 32, 7 * i % 32) for i in range(1000)]
    branches = [[crop(start, size)] for start in starts]
    measure(
        "one net of 1000 Crop layers", x, branches, [window(x, start, size) for start in starts]
    )


def new_shapes() -> None:
    # Compile the upload and download shaders first: they are no part of the workload.
    sample(load([[]]), random(8, 8, 8))
    begin = time.perf_counter()
    net = load([[(*HALO, None)]])
    loading = (time.perf_counter() - begin) * 1e3
    inputs = (random(8, 32 + i, 32 + i) for i in range(100))
    times, right = zip(*(sample(net, x, [halo(x)]) for x in inputs))
    first = loading + times[0]
    report(
        all(right),
        loading + sum(times),
        f"Padding (pack4 layout, no hints); loading the net and the first pad took {first:.0f} ms",
    )


WORKLOADS: dict[str, Callable[[], None]] = {
    "slice_kv": lambda: slice_workload((32, 2048, 128), (0, 512, 0), (32, 1024, 128), "f16"),
    "slice_qkv": lambda: slice_workload((2048, 2304), (0, 768), (2048, 768)),
    "slice_crop": lambda: slice_workload((64, 256, 256), (0, 17, 9), (64, 223, 223)),
    "slice_rgb": lambda: slice_workload((1080, 1920, 4), (0, 0, 0), (1080, 1920, 3)),
    "pad_nchw": pad_nchw,
    "pad_u8": pad_u8,
    "gather_rows": lambda: skip("no gather layer on Vulkan: Embed runs on the CPU"),
    "gather_points": lambda: skip("no gather layer on Vulkan"),
    "scatter_rows": lambda: skip("no scatter layer"),
    "scatter_sum": lambda: skip("no scatter layer"),
    "scatter_hot": lambda: skip("no scatter layer"),
    "transpose_nhwc": transpose_nhwc,
    "chain_window": chain_window,
    "small_ops": small_ops,
    "new_shapes": new_shapes,
    "top_k": lambda: skip("no top-k layer on Vulkan"),
    "top_k_experts": lambda: skip("no top-k layer on Vulkan"),
    "argsort": lambda: skip("no sorting layer on Vulkan"),
    "cumsum": lambda: skip("CumulativeSum runs on the CPU"),
}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in WORKLOADS:
        sys.exit(f"usage: {sys.argv[0]} WORKLOAD")
    if ncnn.get_gpu_count() == 0:
        sys.exit("no Vulkan device")
    print("device", "", ncnn.get_gpu_info(ncnn.get_default_gpu_index()).device_name(), sep="\t")
    WORKLOADS[sys.argv[1]]()
