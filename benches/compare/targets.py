"""The speed targets. One whose figures were not measured is left out."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import geometric_mean
from typing import NamedTuple

from results import (
    CLASSES,
    SELECTIONS,
    WORKLOADS,
    Results,
    Row,
    fastest,
    growth,
    lead,
    over_slice,
    size,
)

LEAST_LEAD = {"small_ops": 8.0, "new_shapes": 3.0}
REDUCTIONS = ["count_bins", "scatter_1024_bins", "scatter_few"]
SHARE_OF_COPY = {
    **{name: 0.8 for name in CLASSES if name not in REDUCTIONS},
    **dict.fromkeys(["gather_unaligned", "gather_large_table", "slice_at", "scatter_half"], 0.9),
    **dict.fromkeys(["slice_kv", "slice_qkv", "slice_crop", "slice_rgb", "pad_nchw"], 0.9),
    **dict.fromkeys(["pad_u8", "gather_rows", "scatter_rows"], 0.9),
    **dict.fromkeys(["transpose_nhwc", "chain_window", "packed_slice", "packed_reshape"], 0.8),
}


class Target(NamedTuple):
    what: str
    ratio: float
    limit: float
    is_ceiling: bool = False

    def holds(self) -> bool:
        return self.ratio <= self.limit if self.is_ceiling else self.ratio >= self.limit


def targets(results: Results) -> list[Target]:
    return list((on_software if results["is_software"] else on_gpu)(results["rows"]))


def on_software(rows: dict[str, Row]) -> Iterator[Target]:
    for name, row in rows.items():
        if ratio := lead(row, "auto"):
            yield Target(f"lead on `{name}`", ratio, LEAST_LEAD.get(name, 1.5))
    moves = [row for name, row in rows.items() if name in WORKLOADS]
    for profile, least in [("auto", 3.0), ("gpu", 1.0)]:
        if leads := [ratio for row in moves if (ratio := lead(row, profile))]:
            what = f"geometric mean of {len(leads)} leads under `{profile}`"
            yield Target(what, geometric_mean(leads), least)

    classes = {
        it: ratio for it in CLASSES if it in rows and (ratio := over_slice(rows, it, "auto"))
    }
    for name, ratio in classes.items():
        yield Target(f"`{name}` over an aligned slice", ratio, 5, True)
    if classes:
        what = f"geometric mean of {len(classes)} classes over an aligned slice"
        yield Target(what, geometric_mean(classes.values()), 2.5, True)

    auto = {name: row["ours"]["auto"] for name, row in rows.items() if "auto" in row["ours"]}
    dense = dict.fromkeys(["packed_slice", "packed_reshape"], "slice_crop")
    for pair in (dense | {"packed_scatter": "packed_scatter_dense"}).items():
        if all(name in auto for name in pair):
            packed, plain = (auto[name]["ms"] / auto[name]["bytes"] for name in pair)
            yield Target("`{}` over `{}`, for a byte".format(*pair), packed / plain, 2, True)

    if {"q8_rows", "q8_rows_own_shader"} <= auto.keys():
        ratio = auto["q8_rows"]["replay_ms"] / auto["q8_rows_own_shader"]["replay_ms"]
        yield Target("`q8_rows` over its own shader, as programs", ratio, 1.25, True)

    for name, whole in auto.items():
        ours = rows[name]["ours"]
        if "tenth" in ours:
            yield Target(f"`{name}` over a tenth of it", growth(ours["tenth"], whole)[0], 12, True)
            if "scatter" in name or name in SELECTIONS:
                most = max(it["scratch_bytes"] / size(it) for it in ours.values())
                yield Target(f"`{name}`'s scratch over its operands, at worst", most, 4, True)


def on_gpu(rows: dict[str, Row]) -> Iterator[Target]:
    large = {name: row["ours"]["large"] for name, row in rows.items() if "large" in row["ours"]}
    for name, row in rows.items():
        if name not in large:
            if ratio := lead(row, "auto"):
                yield Target(f"lead on `{name}`", ratio, 1)
            continue
        ms = large[name]["device_ms"]
        if name in SHARE_OF_COPY:
            # The copy is of as many bytes as the output has.
            traffic = large[name]["needed_bytes"] / (2 * large[name]["bytes"])
            share = traffic * large[name]["copy_device_ms"] / ms
            yield Target(f"`{name}`'s share of a copy's bandwidth", share, SHARE_OF_COPY[name])
        if unordered := large.get(f"{name}_unordered"):
            yield Target(f"`{name}` over `unordered`", ms / unordered["device_ms"], 3, True)
        if theirs := fastest(row["large_peers"]):
            yield Target(f"lead over PyTorch on `{name}`", theirs / ms, 1)
