"""Installs the peers and builds their drivers, outside the checkout."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "peers"
CACHE = Path(os.environ.get("PEERS_CACHE") or Path.home() / ".cache/restride-peers").resolve()
# conda-forge's "cpu" build of llama.cpp also holds ggml's Vulkan back end.
LLAMA_CPP, LLAMA_CPP_BUILD = "9222", "cpu_mkl_h261e0c4_0"
NCNN, NUMPY = "1.0.20261020", "2.4.6"

Command = list[str | Path]


def call(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def python_with(name: str, *pip_arguments: str) -> Path:
    venv = CACHE / name
    python, done = venv / "bin/python", venv / "installed"
    if not done.exists():
        call(sys.executable, "-m", "venv", venv)
        call(python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *pip_arguments)
        done.touch()
    return python


def ggml() -> Command:
    prefix = CACHE / f"ggml-{LLAMA_CPP}"
    lib, driver = prefix / "lib", prefix / "ggml-peer"
    if not (lib / "libggml-vulkan.so").exists():
        # Its dependencies serve only the CPU back end and the programs.
        create: Command = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge"]
        package = f"llama.cpp={LLAMA_CPP}={LLAMA_CPP_BUILD}"
        call(*create, "-r", CACHE / "mamba", "-p", prefix, package)
    flags = ["-std=c++17", "-O2", f"-I{prefix / 'include'}", f"-L{lib}", f"-Wl,-rpath,{lib}"]
    call("c++", *flags, SOURCES / "ggml.cpp", "-lggml-vulkan", "-lggml-base", "-o", driver)
    return [driver]


def ncnn() -> Command:
    # Its other dependencies serve only the model zoo.
    python = python_with(f"ncnn-{NCNN}", "--no-deps", f"ncnn=={NCNN}", f"numpy=={NUMPY}")
    return [python, "-B", SOURCES / "ncnn_peer.py"]


def burn() -> Command:
    target, manifest = CACHE / "burn-target", SOURCES / "burn/Cargo.toml"
    build = ["cargo", "build", "--release", "--locked"]
    call(*build, "--manifest-path", manifest, "--target-dir", target)
    return [target / "release/burn-peer"]


def torch() -> Command:
    python = os.environ.get("TORCH_PYTHON") or python_with("torch", "torch>=2.5,<3")
    return [python, "-B", SOURCES / "torch_peer.py"]


# Each with its version. PyTorch must suit the machine's CUDA driver, so it reports its own.
PEERS: dict[str, tuple[str, Callable[[], Command]]] = {
    "ggml": ("0.12.0", ggml),
    "ncnn": (NCNN, ncnn),
    "burn": ("0.22.1", burn),
    "torch": ("", torch),
}
