"""Runs the drivers, one process at a time. `benches/peers/README.md` has the peers' protocol."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from peers import CACHE, Command
from results import GPU_SCALE, VARIATIONS, Ours, Results, Row, Theirs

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
    runs = range(COLD_RUNS if workload == "new_shapes" else 1)
    samples: list[Ours] = [
        json.loads(output([driver], workload, profile, str(scale))) for _ in runs
    ]
    return sorted(samples, key=lambda it: it["ms"])[len(samples) // 2]


@dataclass
class Comparison:
    driver: Path
    peers: dict[str, Command]
    results: Results

    def row(self, workload: str, scales: bool) -> Row:
        row = Row(ours={}, peers={}, large_peers={})
        is_software, is_own = self.results["is_software"], workload in VARIATIONS
        runs = {"auto": ("auto", 1.0)}
        if is_software:
            runs["gpu"] = ("gpu", 1.0)
        if is_software and scales and not is_own and workload != "new_shapes":
            runs |= {"tenth": ("auto", 0.1), "tenfold": ("auto", 10.0)}
        # So many sums into one bin are no longer exact, and could not be checked.
        if not is_software and workload not in ["small_ops", "new_shapes", "scatter_one_index"]:
            runs["large"] = ("auto", GPU_SCALE)
        for name, (profile, scale) in runs.items():
            try:
                row["ours"][name] = run_ours(self.driver, workload, profile, scale)
            except DriverFailed as error:
                self.results["failures"].append(f"restride, {workload}, {name}: {error}")

        for peer in [] if is_own or workload.startswith("packed") else self.peers:
            row["peers"][peer] = self.median_of_peer(peer, workload)
            if peer == "torch" and "large" in runs:
                row["large_peers"][peer] = self.run_peer(peer, workload, str(GPU_SCALE))
        return row

    def median_of_peer(self, peer: str, workload: str) -> Theirs:
        runs = range(COLD_RUNS if workload == "new_shapes" else 1)
        samples = sorted(
            (self.run_peer(peer, workload) for _ in runs), key=lambda it: it["ms"] or 0
        )
        return samples[0] if samples[0]["ms"] is None else samples[len(samples) // 2]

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
