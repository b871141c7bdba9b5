"""The results as Markdown."""

from __future__ import annotations

from collections.abc import Iterable

from results import CLASSES, GPU_SCALE, VARIATIONS, Results, Row, fastest, growth, lead, over_slice
from targets import targets


def cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def table(title: str, heads: list[str], rows: Iterable[list[str | float | None]]) -> str:
    lines = [heads, ["---", *["---:"] * (len(heads) - 1)], *([*map(cell, row)] for row in rows)]
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"## {title}\n\n{text}\n" if len(lines) > 2 else ""


def ms(row: Row, run: str) -> float | None:
    return row["ours"].get(run, {}).get("ms")


def times(results: Results) -> str:
    peers = list(results["versions"])
    profiles = ["auto", "gpu"] if results["is_software"] else ["auto"]

    def line(name: str, row: Row) -> list[str | float | None]:
        auto = row["ours"].get("auto", {})
        theirs = [row["peers"][peer]["ms"] if peer in row["peers"] else None for peer in peers]
        ours = [*(ms(row, it) for it in profiles), auto.get("replay_ms"), auto.get("copy_ms")]
        return [f"`{name}`", *ours, *theirs, lead(row, "auto")]

    heads = ["workload", *(f"`{it}`" for it in profiles), "replay", "copy", *peers, "lead"]
    return table(
        "Milliseconds", heads, (line(*it) for it in results["rows"].items() if it[0] not in CLASSES)
    )


def classes(results: Results) -> str:
    rows = results["rows"]
    lines: list[list[str | float | None]] = [
        [f"`{name}`", ms(row, "auto"), ms(row, "gpu"), over_slice(rows, name, "auto")]
        for name, row in rows.items()
        if name in CLASSES
    ]
    return table("Classes of move", ["workload", "`auto`", "`gpu`", "over a slice"], lines)


def growths(results: Results) -> str:
    lines: list[list[str | float | None]] = []
    for name, row in results["rows"].items():
        if {"tenth", "auto", "tenfold"} <= row["ours"].keys():
            a, b, c = (row["ours"][it] for it in ["tenth", "auto", "tenfold"])
            sizes = [it["scratch_bytes"] / 2**20 for it in [a, b, c]]
            scratch = ", ".join(cell(it) if it else "0" for it in sizes) if any(sizes) else None
            ratios = [*growth(a, b), *growth(b, c)]
            lines.append([f"`{name}`", *ratios, scratch])
    heads = ["workload", "all over a tenth", "copy", "tenfold over all", "copy", "scratch, MiB"]
    return table("Growth", heads, lines)


def large(results: Results) -> str:
    lines: list[list[str | float | None]] = []
    for name, row in results["rows"].items():
        if ours := row["ours"].get("large"):
            gigabytes = 2 * ours["bytes"] / ours["device_ms"] / 1e6
            figures = [ours["device_ms"], ours["copy_device_ms"], fastest(row["large_peers"])]
            lines.append([f"`{name}`", *figures, gigabytes])
    heads = ["workload", "ms", "copy", "torch", "GB/s, read and written"]
    return table(f"At {GPU_SCALE} times the size, by the device's clock", heads, lines)


def markdown(results: Results) -> str:
    versions = ", ".join(f"{peer} {version}" for peer, version in results["versions"].items())
    verdicts: list[list[str | float | None]] = [
        [
            it.what,
            it.ratio,
            f"{'≤' if it.is_ceiling else '≥'} {it.limit:g}",
            "yes" if it.holds() else "**no**",
        ]
        for it in targets(results)
    ]
    ways = (
        f"- `{name}`, {peer}: {it['note']}\n"
        for name, row in results["rows"].items()
        if name not in VARIATIONS
        for peer, it in row["peers"].items()
    )
    return "".join(
        [
            f"# {results['device']}\n\nPeers: {versions or 'none'}.\n\n",
            *(f"**Failed:** {failure}\n\n" for failure in results["failures"]),
            times(results),
            classes(results),
            growths(results),
            large(results),
            table("Targets", ["ratio", "measured", "target", "holds"], verdicts),
            "## The peers' ways\n\n",
            *ways,
        ]
    )
