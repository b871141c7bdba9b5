"""The workloads, and all that one comparison measures."""

from __future__ import annotations

from typing import TypedDict

WORKLOADS = [
    *["slice_kv", "slice_qkv", "slice_crop", "slice_rgb", "pad_nchw", "pad_u8"],
    *["gather_rows", "gather_points", "scatter_rows", "scatter_sum", "scatter_hot"],
    *["packed_slice", "packed_reshape", "packed_scatter"],
    *["transpose_nhwc", "chain_window", "small_ops", "new_shapes"],
]
# Ordinary moves of each class of access. No peer runs them.
CLASSES = [
    *["transpose_bytes", "transpose_odd", "transpose_cast", "transpose_pad", "transpose_gather"],
    *["transpose_pack", "add_alpha", "join_columns", "interleave", "hwc_to_chw", "chw_to_hwc"],
    *["rgb_to_bgr", "mirror", "im2col", "im2col_cast", "patches", "patches_cast"],
    *["gather_unaligned", "gather_large_table", "slice_at", "roll_by_one", "scatter_columns"],
    *["scatter_half", "count_bins", "scatter_1024_bins", "scatter_few"],
]
# Of the peers, only ggml has quantised blocks, and it runs only these.
BLOCKS = ["decode_q8_0", "decode_q4_k", "decode_q6_k", "encode_q8_0", "encode_q4_0"]
CONVERSIONS = [
    *BLOCKS,
    *["q8_rows", "quantize_fp8", "quantize_dynamic", "dequantize_pages", "dequantize_weights"],
    *["normalise_pixels", "combine_experts"],
]
SELECTIONS = ["top_k", "top_k_experts", "argsort", "cumsum"]
# Only restride runs these. Each is held against a workload.
VARIATIONS = {
    "scatter_sum_unordered": "scatter_sum",
    "scatter_one_index": "scatter_hot",
    "packed_scatter_dense": "packed_scatter",
    "chain_window_unfused": "chain_window",
    "q8_rows_own_shader": "q8_rows",
}
# This takes the data past a GPU's cache.
GPU_SCALE = 32


class Ours(TypedDict, total=False):
    """A line of `benches/driver.rs`. `new_shapes` has only the first three, and only a GPU has device times."""

    device: str
    kind: str
    ms: float
    replay_ms: float
    copy_ms: float
    device_ms: float
    copy_device_ms: float
    bytes: int
    needed_bytes: int
    input_bytes: int
    scratch_bytes: int


class Theirs(TypedDict):
    """A peer's fastest way that gave the right result, or why there is none."""

    ms: float | None
    note: str


class Row(TypedDict):
    # By profile, or by scale under `auto`.
    ours: dict[str, Ours]
    peers: dict[str, Theirs]
    # By the device's clock, at `GPU_SCALE`.
    large_peers: dict[str, Theirs]


class Results(TypedDict):
    device: str
    is_software: bool
    versions: dict[str, str]
    rows: dict[str, Row]
    failures: list[str]


def size(ours: Ours) -> int:
    return ours["input_bytes"] + ours["bytes"]


def growth(small: Ours, large: Ours) -> tuple[float, float]:
    """Our time and a copy's, large over small. Lengths are whole, so it is scaled to exactly tenfold."""
    exact = 10 * size(small) / size(large)
    return exact * large["ms"] / small["ms"], exact * large["copy_ms"] / small["copy_ms"]


def fastest(peers: dict[str, Theirs]) -> float | None:
    return min((it["ms"] for it in peers.values() if it["ms"] is not None), default=None)


def lead(row: Row, profile: str) -> float | None:
    """The fastest peer's time over ours."""
    best = fastest(row["peers"])
    return best / row["ours"][profile]["ms"] if best and profile in row["ours"] else None


def over_slice(rows: dict[str, Row], name: str, profile: str) -> float | None:
    """A time over an aligned slice's under `gpu`, for each byte that must be read or written."""
    own = rows[name]["ours"].get(profile)
    plain = rows["slice_qkv"]["ours"].get("gpu") if "slice_qkv" in rows else None
    if not (own and plain):
        return None
    return own["ms"] / own["needed_bytes"] / (plain["ms"] / plain["needed_bytes"])
