"""Measures restride and its peers on one device, with every result checked.

It writes results.json, results.md and chart.png. The exit status is 1 if a driver failed or a target is
missed. benches/peers/README.md says what each peer needs.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from measure import Comparison, DriverFailed, run_ours
from peers import CACHE, PEERS
from results import CLASSES, CONVERSIONS, SELECTIONS, VARIATIONS, WORKLOADS, Results
from tables import markdown
from targets import targets


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    parser.add_argument("driver", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        help="default: torch on NVIDIA hardware, else the others",
    )
    parser.add_argument(
        "--workloads",
        nargs="+",
        choices=WORKLOADS + CLASSES + CONVERSIONS + SELECTIONS,
        default=WORKLOADS + CLASSES + CONVERSIONS + SELECTIONS,
        metavar="NAME",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        choices=range(1, 10),
        default=3,
        metavar="N",
        help="default: %(default)s",
    )
    parser.add_argument("--no-chart", action="store_true", help="do without matplotlib")
    parser.add_argument(
        "--no-growth", action="store_true", help="skip a tenth and ten times the size"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("target/compare"), help="default: %(default)s"
    )
    return parser.parse_args()


def measure(args: argparse.Namespace) -> Results:
    driver = args.driver.resolve()
    CACHE.mkdir(parents=True, exist_ok=True)
    probe = run_ours(driver, "slice_qkv", "auto", 0.01)
    names = args.peers
    if names is None:
        has_cuda = probe["kind"] != "software" and shutil.which("nvidia-smi")
        names = ["torch"] if has_cuda else ["ggml", "ncnn", "burn"]
    results = Results(
        device=probe["device"],
        is_software=probe["kind"] == "software",
        versions={name: PEERS[name][0] for name in names},
        rows={},
        failures=[],
    )
    # All are installed first, so that no build runs beside a measurement.
    comparison = Comparison(
        driver, {name: PEERS[name][1]() for name in names}, args.rounds, results
    )
    for workload in args.workloads:
        for name in [workload, *(it for it, of in VARIATIONS.items() if of == workload)]:
            print(name, file=sys.stderr, flush=True)
            results["rows"][name] = comparison.row(name, not args.no_growth)
    return results


def main() -> int:
    args = arguments()
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        results = measure(args)
    except (DriverFailed, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare: {error}")
    (args.out / "results.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
    (args.out / "results.md").write_text(markdown(results), encoding="utf-8")
    print(markdown(results))
    if not args.no_chart:
        import chart

        chart.draw(results, args.out / "chart.png")
    return int(bool(results["failures"]) or not all(it.holds() for it in targets(results)))


if __name__ == "__main__":
    sys.exit(main())
