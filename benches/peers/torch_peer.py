"""PyTorch on CUDA, on one workload. README.md has the output format.

A sample calls the eager API, makes each output contiguous and waits. With a scale as the second argument,
the data is that many times as long, and CUDA events give the time. Sums run in PyTorch's deterministic
mode, since ours do. Each result is held against the same call on the CPU.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

# The inputs, and each way to get the result from them.
Work = Callable[..., Tensor | list[Tensor]]
Case = tuple[list[Tensor], dict[str, Work]]


def floats(*shape: int) -> Tensor:
    """Multiples of 1/1024 up to 1/128, so that their sums are exact in any order."""
    return torch.randint(1, 9, shape, dtype=torch.float32) / 1024


def indices(count: int, bound: int) -> Tensor:
    return torch.randint(bound, (count,), dtype=torch.int32)


def logits(rows: int, width: int) -> Tensor:
    """No two of a row are equal, so that there is one right order."""
    return (torch.rand(rows, width).argsort().float() - width / 2) / 1024


def halo(x: Tensor) -> Tensor:
    return pad(x, (1, 1, 1, 1))


def sums(count: int, width: int, bins: int) -> Case:
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    return [indices(count, bins), floats(count, width)], {
        "index_add_": lambda i, u: u.new_zeros(bins, width).index_add_(0, i, u),
        "index_put_": lambda i, u: u.new_zeros(bins, width).index_put_((i,), u, accumulate=True),
    }


def windows(x: Tensor) -> Tensor:
    padded = pad(x, (0, 0, 0, 2, 0, 2))
    return padded.reshape(-1, 7, 32, 7, 96).permute(0, 2, 1, 3, 4).reshape(-1, 49, 96)


def small_slices(x: Tensor) -> list[Tensor]:
    return [x.narrow(0, i % 32, 32).narrow(1, 7 * i % 32, 32) for i in range(1000)]


# Each is given the scale.
WORKLOADS: dict[str, Callable[[int], Case]] = {
    "slice_kv": lambda n: (
        [floats(1, 32 * n, 2048, 128).half()],
        {"slice": lambda x: x[:, :, 512:1536]},
    ),
    "slice_qkv": lambda n: ([floats(2048 * n, 2304)], {"slice": lambda x: x[:, 768:1536]}),
    "slice_crop": lambda n: (
        [floats(1, 64 * n, 256, 256)],
        {"slice": lambda x: x[:, :, 17:240, 9:232]},
    ),
    "slice_rgb": lambda n: ([floats(1080 * n, 1920, 4)], {"slice": lambda x: x[:, :, :3]}),
    "pad_nchw": lambda n: ([floats(1, 64 * n, 224, 224)], {"pad": halo}),
    "pad_u8": lambda n: (
        [torch.randint(256, (720 * n, 1280, 3), dtype=torch.uint8)],
        {"pad": lambda x: pad(x, (0, 0, 3, 3, 3, 3), value=114)},
    ),
    "gather_rows": lambda n: (
        [floats(32000 * n, 768), indices(4096 * n, 32000 * n)],
        {"index_select": lambda x, i: x.index_select(0, i), "indexing": lambda x, i: x[i]},
    ),
    "gather_points": lambda n: (
        [floats(2048 * n, 2048), indices(n << 20, 2048 * n), indices(n << 20, 2048)],
        {"indexing": lambda x, rows, columns: x[rows, columns]},
    ),
    # `index_copy` takes only 64-bit indices.
    "scatter_rows": lambda n: (
        [floats(16384 * n, 256), torch.randperm(16384 * n)[: 4096 * n], floats(4096 * n, 256)],
        {
            "index_copy": lambda x, i, u: x.index_copy(0, i, u),
            "index_put": lambda x, i, u: x.index_put((i,), u),
        },
    ),
    "scatter_sum": lambda n: sums(65536 * n, 64, 8192 * n),
    "scatter_hot": lambda n: sums(n << 20, 1, 256),
    "transpose_nhwc": lambda n: (
        [floats(1, 64, 224 * n, 224)],
        {"permute": lambda x: x.permute(0, 2, 3, 1)},
    ),
    "chain_window": lambda n: (
        [floats(1, 224 * n - 2, 222, 96)],
        {"pad, reshape, permute, reshape": windows},
    ),
    "small_ops": lambda _: ([floats(64, 64)], {"slices": small_slices}),
    "top_k": lambda n: ([logits(8 * n, 150_000)], {"topk": lambda x: x.topk(40).indices}),
    "top_k_experts": lambda n: ([logits(4096 * n, 256)], {"topk": lambda x: x.topk(8).indices}),
    "argsort": lambda n: (
        [logits(8 * n, 32_000)],
        {"argsort": lambda x: x.argsort(descending=True)},
    ),
    "cumsum": lambda n: (
        [torch.randint(256, (256 * n, 4096), dtype=torch.int32)],
        {"cumsum": lambda x: x.cumsum(1, dtype=torch.int32)},
    ),
}


def run(work: Work, inputs: list[Tensor]) -> list[Tensor]:
    outputs = work(*inputs)
    return [it.contiguous() for it in (outputs if isinstance(outputs, list) else [outputs])]


def wall_ms(work: Work, inputs: list[Tensor]) -> float:
    torch.cuda.synchronize()
    begin = time.perf_counter()
    _kept = run(work, inputs)
    torch.cuda.synchronize()
    return (time.perf_counter() - begin) * 1e3


def device_ms(work: Work, inputs: list[Tensor]) -> float:
    begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # With the stream busy, the launches' latency is not counted.
    for _ in range(3):
        run(work, inputs)
    begin.record()
    run(work, inputs)
    end.record()
    torch.cuda.synchronize()
    return float(begin.elapsed_time(end))


def is_right(work: Work, on_host: list[Tensor], on_device: list[Tensor]) -> bool:
    got = (it.cpu() for it in run(work, on_device))
    return all(map(torch.equal, got, run(work, on_host)))


def report(right: bool, ms: float, how: str) -> None:
    print("ok" if right else "wrong", ms, how, sep="\t")


def new_shapes() -> None:
    pairs = [([x], [x.cuda()]) for x in (floats(1, 8, side, side) for side in range(32, 132))]
    ms = sum(wall_ms(halo, on_device) for _, on_device in pairs)
    report(all(is_right(halo, *pair) for pair in pairs), ms, "pad")


def main(name: str, scale: str = "") -> None:
    torch.manual_seed(1)
    print("device", "", torch.cuda.get_device_name(), sep="\t")
    print("version", "", torch.__version__, sep="\t")
    if name == "new_shapes":
        return new_shapes()
    on_host, ways = WORKLOADS[name](int(scale or 1))
    on_device, sample = [it.cuda() for it in on_host], device_ms if scale else wall_ms
    for how, work in ways.items():
        right = is_right(work, on_host, on_device)
        report(right, statistics.median([sample(work, on_device) for _ in range(22)][1:]), how)


if __name__ == "__main__":
    main(*sys.argv[1:])
