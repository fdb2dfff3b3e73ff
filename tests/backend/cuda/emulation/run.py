"""Builds ``cuda/`` for the CPU, with sanitizers, and runs the device tests on the result."""

import hashlib
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[3]
KERNELS = ROOT / "cuda"
COMPILER = os.environ.get("CXX", "g++")
COMMON = ["-std=c++17", "-fPIC", "-fvisibility=hidden"]
COMMON += [f"-I{folder}" for folder in (HERE, KERNELS, ROOT / "cpp")]
SANITIZED = ["-O1", "-g1", "-fsanitize=address,alignment,bounds,integer-divide-by-zero,shift"]
SANITIZED += ["-fno-sanitize-recover=all", "--param=asan-use-after-return=0"]


def _library(name):
    found = subprocess.run([COMPILER, f"-print-file-name={name}"], capture_output=True, text=True)
    return found.stdout.strip()


def obstacle():
    """Why the emulation cannot be built here, or None."""
    if sys.platform != "linux":
        return "the emulation needs Linux"
    try:
        found = Path(_library("libasan.so")).is_absolute()
    except FileNotFoundError:
        found = False
    return (
        None if found else f"the emulation needs GCC with AddressSanitizer, and CXX is {COMPILER}"
    )


def _run(*arguments):
    done = subprocess.run([COMPILER, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{COMPILER} failed:\n{done.stderr}")


def _digest(*texts):
    return hashlib.sha256("\0".join(map(str, texts)).encode()).hexdigest()[:16]


def _cached(target, *arguments):
    """Has the compiler write ``target``, unless an earlier run did."""
    if not target.exists():
        partial = target.with_suffix(f".{os.getpid()}")
        _run(*arguments, "-o", partial)
        partial.replace(target)
    return target


def build(cache=ROOT / "build" / "emulation", edits=None):
    """The path of the emulated module. ``edits`` maps a file's name to (old text, new text)."""
    import pybind11

    cache.mkdir(parents=True, exist_ok=True)
    headers = [
        *KERNELS.rglob("*.hpp"),
        *KERNELS.glob("*.cuh"),
        *(ROOT / "cpp").rglob("objectives.hpp"),
    ]
    context = [path.read_text() for path in sorted([*headers, *HERE.glob("*.h")])]
    context += [_library("libasan.so"), sys.version]

    def compile_text(name, text, flags):
        source = cache / f"{Path(name).stem}-{_digest(text, flags, *context)}.cpp"
        source.write_text(f'#line 1 "{name}"\n{text}')
        return _cached(source.with_suffix(".o"), *COMMON, *flags, "-c", source)

    # One translation unit for all the bindings, which spares parsing pybind11 again for each.
    bindings = "".join(path.read_text() for path in sorted(KERNELS.glob("bindings/*.cpp")))
    python = [f"-I{pybind11.get_include()}", f"-I{sysconfig.get_path('include')}"]
    jobs = [
        ("bindings", bindings, [*python, '-DPUFAST_ARCHITECTURES="none"']),
        ("scheduler.cpp", (HERE / "scheduler.cpp").read_text(), ["-O2", "-fcf-protection=none"]),
    ]
    for path in sorted(KERNELS.glob("*.cu")):
        text = path.read_text()
        if edits and path.name in edits:
            old, new = edits[path.name]
            assert text.count(old) == 1, f"{old!r} must occur once in {path.name}"
            text = text.replace(old, new)
        jobs.append((path.name, text, SANITIZED))
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        objects = list(pool.map(lambda job: compile_text(*job), jobs))
    return _cached(cache / f"module-{_digest(*objects)}.so", "-shared", *SANITIZED, *objects)


def environment(module):
    """For a new interpreter, where ``module`` and the stand-in for CuPy are the GPU."""
    paths = [str(HERE / "site"), os.environ.get("PYTHONPATH")]
    return os.environ | {
        "PUFAST_EMULATED_MODULE": str(module),
        "PUFAST_NEEDS_GPU": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        # The sanitizer must come first, and finds __cxa_throw only if the C++ library follows.
        "LD_PRELOAD": f"{_library('libasan.so')} {_library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=32",
    }


def run_tests(module, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "--capture=sys", "-p", "no:cacheprovider"]
    return subprocess.run(
        [*command, *map(str, arguments)],
        cwd=ROOT,
        env=environment(module),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
    )


if __name__ == "__main__":
    outcome = run_tests(build(), *(sys.argv[1:] or [HERE.parent / "device"]))
    print(outcome.stdout)
    sys.exit(outcome.returncode)
