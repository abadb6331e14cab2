"""Each long command, killed or out of disk at random moments, run twice at once, and with a damaged cache.

After a fault its result must be whole or absent, and a rerun must give the bytes of an undisturbed run.
"""

import argparse
import errno
import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import time
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

_SMALL = "--preset small --size 64x32 --epochs 2"
# The arguments, and the file whose presence says that the result is whole.
COMMANDS = {
    "simulate": ("simulate out --women 6 --size 64x48", "simulation.json"),
    "index": ("index ../../s/dicom --outcomes ../../s/outcomes.csv --out out", "cohort.json"),
    "review": ("review c --out out", "review.html"),
    "features": ("features c --out out/table.csv", "table.csv"),
    "density": ("density c --out out/table.csv", "table.csv"),
    "register": ("register c --split validation --out out", "registered_pairs.csv"),
    "train bilateral": ("train bilateral c --horizon 5 --scheme one-stage --out out", "model.json"),
    "train regnet": (f"train regnet c {_SMALL} --config ../../regnet.toml --out out", "model.json"),
    "train risk": (f"train risk c {_SMALL} --align img-feat --out out", "model.json"),
    "predict": ("predict ../../model c --split all --out out/table.csv", "table.csv"),
    "evaluate": ("evaluate ../../s/truth/risks.csv --out out", "report.html"),
    "reproduce optical-density": (
        "reproduce optical-density c --horizon 5 --repeats 1 --out out",
        "report.html",
    ),
    "reproduce alignment": (
        f"reproduce alignment c {_SMALL} --epochs 1 --regnet-config ../../regnet.toml --out out",
        "report.html",
    ),
}
FAULTS = ("kill", "kill at a write", "no space", "short write", "twice at once", "damaged cache")
_UNCOMPARED = ("cache", "training", "overrides.csv")  # The last follows its review, and is never replaced.

_processes = multiprocessing.get_context("forkserver")  # Each run then starts with its imports done.
_processes.set_forkserver_preload(
    ["mammo_apps.cli", "mammo_apps.reproduce.alignment", "mammo_risk.bilateral", "matplotlib.pyplot"]
)


def _run(folder: Path, arguments: str, fault: str, after: int, writes: object) -> None:
    from mammo_apps.cli import main

    def before_each_write(event: str, details: tuple) -> None:
        creates = event == "os.mkdir" or (event == "open" and details[2] & os.O_CREAT)
        if (creates or event == "os.rename") and Path(str(details[0])).absolute().is_relative_to(folder):
            writes.value += 1
            if fault == "kill at a write" and writes.value > after:
                os.kill(os.getpid(), signal.SIGKILL)
            if fault == "no space" and writes.value > after and creates:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), details[0])

    os.chdir(folder)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(folder.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    if fault == "short write":  # The system itself then stops a file midway, whichever library writes it.
        resource.setrlimit(resource.RLIMIT_FSIZE, (after, after))
    sys.addaudithook(before_each_write)
    main(arguments.split())


class Run:
    """A command in a process of its own."""

    def __init__(self, folder: Path, arguments: str, fault: str = "", after: int = 0) -> None:
        self.folder, self.writes = folder, _processes.RawValue("i")
        self.process = _processes.Process(target=_run, args=(folder, arguments, fault, after, self.writes))
        self.process.start()

    def finish(self, *statuses: int) -> int:
        self.process.join(600)
        self.process.kill()
        said = self.folder.with_suffix(".log").read_text()
        assert self.process.exitcode in (0, *statuses) and "Traceback" not in said, said
        return self.process.exitcode


def _digests(out: Path) -> dict[str, str]:
    files = (file for file in out.rglob("*") if file.is_file())
    return {
        str(name): sha256((out / name).read_bytes()).hexdigest()
        for name in (file.relative_to(out) for file in files)
        if not any(part.startswith(".") or part in _UNCOMPARED for part in name.parts)
    }


def prepare(root: Path) -> Path:
    root.mkdir()
    (root / "regnet.toml").write_text("pairs_per_epoch = 8")
    for arguments in (
        "simulate s --women 24 --size 96x72 --seed 2",
        "index s/dicom --outcomes s/outcomes.csv --out c",
        "train risk c --preset small --size 64x32 --epochs 1 --align feat --out model",
    ):
        Run(root, arguments).finish()
    return root


def _fresh(root: Path, name: str) -> Path:
    shutil.copytree(root / "c", root / name / "c", ignore=shutil.ignore_patterns("cache"))
    return root / name


def _damage_cache(folder: Path, rng: random.Random) -> None:
    for file in (file for file in folder.glob("*/cache/**/*") if file.is_file() and rng.random() < 0.5):
        content = bytearray(file.read_bytes())
        content[place := rng.randrange(len(content))] ^= 0x10
        file.write_bytes(content[: rng.choice([place, len(content)])])


def torment(root: Path, command: str, faults: list[str], seed: int = 0) -> int:
    """Return how many of the faults stopped the command."""
    (arguments, marker), rng, stopped = COMMANDS[command], random.Random(f"{seed} {command}"), 0
    start, calm = time.monotonic(), Run(_fresh(root, f"{command}/calm"), arguments)
    calm.finish()
    seconds, expected = time.monotonic() - start, _digests(calm.folder / "out")
    largest = max(file.stat().st_size for file in calm.folder.glob("out/**/*") if file.is_file())
    assert marker in expected
    for number, fault in enumerate(faults):
        folder = _fresh(root, f"{command}/{number}")
        if fault == "twice at once":
            for run in [Run(folder, arguments), Run(folder, arguments)]:
                run.finish()
        elif fault == "damaged cache":
            shutil.copytree(calm.folder, folder, dirs_exist_ok=True)
            _damage_cache(folder, rng)
        else:
            run = Run(
                folder, arguments, fault, rng.randrange(largest if "short" in fault else calm.writes.value)
            )
            if fault == "kill":
                run.process.join(rng.uniform(0.05, seconds))
                run.process.kill()
            stopped += bool(run.finish(-signal.SIGKILL if "kill" in fault else 1))
        if (folder / "out" / marker).exists():
            assert _digests(folder / "out") == expected, f"{command}, {fault}: a part passes for the whole"
        if fault != "twice at once":
            Run(folder, arguments).finish()
        assert _digests(folder / "out") == expected, f"{command}, {fault}: the rerun differs"
        shutil.rmtree(folder)
    return stopped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="of all faults, for each command")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    args = parser.parse_args()
    print("| Command | Faults survived | Of which stopped it |\n" + "| --- " * 3 + "|")
    with TemporaryDirectory() as scratch:
        root, faults = prepare(Path(scratch, "faults").resolve()), list(FAULTS) * args.rounds
        for command in args.commands:
            print(f"| {command} | {len(faults)} | {torment(root, command, faults, seed=1)} |", flush=True)


if __name__ == "__main__":
    main()
