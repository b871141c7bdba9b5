"""Runs the drivers, one process at a time. `benches/peers/README.md` has the peers' protocol."""

from __future__ import annotations

import json
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low
from typing import cast

from peers import CACHE, Command
from results import BLOCKS, CLASSES, CONVERSIONS, GPU_SCALE, VARIATIONS, Ours, Results, Row, Theirs

# `new_shapes` gives one sample for each process.
COLD_RUNS = 7
TIMEOUT_S = 600


class DriverFailed(Exception):
    pass


def output(driver: Command, workload: str, *arguments: str) -> str:
    # Unless it is named, ggml ignores a software device.
    environment = {"GGML_VK_VISIBLE_DEVICES": "0", **os.environ}
    if workload == "new_shapes":
        environment.update(MESA_SHADER_CACHE_DISABLE="true", __GL_SHADER_DISK_CACHE="0")
    try:
        done = subprocess.run(
            [*driver, workload, *arguments],
            env=environment,
            cwd=CACHE,
            timeout=TIMEOUT_S,
            capture_output=True,
            text=True,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise DriverFailed(f"no result in {TIMEOUT_S} s") from error
    if done.returncode:
        raise DriverFailed(f"status {done.returncode}: {done.stderr.strip()[-300:]}")
    return done.stdout


def run_ours(driver: Path, workload: str, profile: str, scale: float) -> Ours:
    ours: Ours = json.loads(output([driver], workload, profile, str(scale)))
    return ours


def median_of_ours(samples: list[Ours]) -> Ours:
    """Each figure's own median."""
    every = [cast(dict[str, float | None], it) for it in samples]
    times = (key for key, value in every[0].items() if key.endswith("ms") and value)
    medians = {key: median_low(it[key] or 0 for it in every) for key in times}
    return cast(Ours, every[0] | medians)


def median_of_theirs(samples: list[Theirs]) -> Theirs:
    """A peer that fails once has failed."""
    samples = sorted(samples, key=lambda it: it["ms"] or 0)
    return samples[0] if samples[0]["ms"] is None else samples[(len(samples) - 1) // 2]


@dataclass
class Comparison:
    driver: Path
    peers: dict[str, Command]
    rounds: int
    results: Results

    def our_runs(self, workload: str, scales: bool) -> dict[str, tuple[str, float]]:
        """The profile and the scale of each."""
        runs = {"auto": ("auto", 1.0)}
        if self.results["is_software"]:
            runs["gpu"] = ("gpu", 1.0)
            if scales and workload not in [*VARIATIONS, *CLASSES, *CONVERSIONS, "new_shapes"]:
                runs |= {"tenth": ("auto", 0.1), "tenfold": ("auto", 10.0)}
        # So many sums into one bin are no longer exact, and could not be checked.
        elif workload not in ["small_ops", "new_shapes", "scatter_one_index", "q8_rows_own_shader"]:
            runs["large"] = ("auto", GPU_SCALE)
        return runs

    def row(self, workload: str, scales: bool) -> Row:
        """All take turns, so that a change in the machine's speed hits them alike."""
        runs = self.our_runs(workload, scales)
        is_alone = workload in [*VARIATIONS, *CLASSES, *CONVERSIONS] or workload.startswith(
            "packed"
        )
        peers = [it for it in self.peers if not is_alone or (it == "ggml" and workload in BLOCKS)]
        ours: defaultdict[str, list[Ours]] = defaultdict(list)
        theirs: defaultdict[str, list[Theirs]] = defaultdict(list)
        large: defaultdict[str, list[Theirs]] = defaultdict(list)
        for turn in range(COLD_RUNS if workload == "new_shapes" else self.rounds):
            for name, (profile, scale) in runs.items():
                try:
                    # Ten times the size is slow, and has no target for its time.
                    if name != "tenfold" or turn == 0:
                        ours[name].append(run_ours(self.driver, workload, profile, scale))
                except DriverFailed as error:
                    self.results["failures"].append(f"restride, {workload}, {name}: {error}")
            for peer in peers:
                theirs[peer].append(self.run_peer(peer, workload))
                if peer == "torch" and "large" in runs:
                    large[peer].append(self.run_peer(peer, workload, str(GPU_SCALE)))
        return Row(
            ours={name: median_of_ours(samples) for name, samples in ours.items() if samples},
            peers={peer: median_of_theirs(samples) for peer, samples in theirs.items()},
            large_peers={peer: median_of_theirs(samples) for peer, samples in large.items()},
        )

    def run_peer(self, peer: str, workload: str, *arguments: str) -> Theirs:
        try:
            return self.read_peer(peer, output(self.peers[peer], workload, *arguments))
        except DriverFailed as error:
            self.results["failures"].append(f"{peer}, {workload}: {error}")
            return Theirs(ms=None, note="failed")

    def read_peer(self, peer: str, text: str) -> Theirs:
        right, notes, ours = [], [], self.results["device"]
        for line in text.splitlines():
            match line.split("\t"):
                case ["device", _, name] if not (name in ours or ours in name):
                    raise DriverFailed(f"it chose {name}, and we chose {ours}")
                case ["version", _, version]:
                    self.results["versions"][peer] = version
                case ["ok", ms, how]:
                    right.append((float(ms), how))
                case ["wrong", _, how]:
                    notes.append(f"{how} gave a wrong result")
                case ["skip", _, reason]:
                    notes.append(reason)
        if not right:
            return Theirs(ms=None, note="; ".join(notes))
        return Theirs(ms=min(right)[0], note="; ".join([min(right)[1], *notes]))
