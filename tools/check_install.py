"""Install HEAD outside the checkout, in each way and each selection, and run that package's example.

Every install is made read-only first, and so is the home folder, so that nothing can be cached.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
UV = os.environ.get("UV") or shutil.which("uv") or str(ROOT / ".uv/bin/uv")
FOLDERS = {
    "": ".",
    "kernels": "kernels",
    **{name: f"packages/mammo-{name}" for name in ("io", "features", "register", "risk")},
    "apps": "apps",
}


class Selection(NamedTuple):
    """The last of ``members`` is wanted, with its ``extra``. pip needs the others named."""

    members: tuple[str, ...]
    torch: bool
    extra: str = ""


SELECTIONS = {
    "kernels": Selection(("kernels",), torch=False),
    "io": Selection(("io",), torch=False),
    "features": Selection(("kernels", "io", "features"), torch=False),
    "risk": Selection(("kernels", "io", "features", "risk"), torch=False),
    "register": Selection(("kernels", "io", "register"), torch=True),
    "risk-deep": Selection(("kernels", "io", "features", "register", "risk"), torch=True, extra="[deep]"),
    "apps": Selection(("kernels", "io", "features", "register", "risk", "apps"), torch=True),
    "everything": Selection(("",), torch=True),
}


def run(*command: object, **options: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


def requirement(member: str, source: str, clone: Path, extra: str = "") -> str:
    name = f"mammo-{member}".rstrip("-")
    if source == "git":
        commit = run("git", "rev-parse", "HEAD", cwd=clone)
        return f"{name}{extra} @ git+{clone.as_uri()}@{commit}" + f"#subdirectory={FOLDERS[member]}" * bool(
            member
        )
    wheels = clone.with_name("wheels") / name
    if not wheels.exists():  # By way of the sdist, which shows that that is whole too.
        run(UV, "build", "--out-dir", wheels, clone / FOLDERS[member])
    return f"{next(wheels.glob('*.whl'))}{extra}"


def check(selection: Selection, installer: str, source: str, clone: Path, folder: Path) -> None:
    (*siblings, wanted), python = selection.members, folder / "env/bin/python"
    named = [requirement(wanted, source, clone, selection.extra)]
    if (installer, source) != ("uv", "git"):  # There uv finds the siblings itself.
        named += [requirement(member, source, clone) for member in siblings]
    run(UV, "venv", "--python", sys.executable, *["--seed"] * (installer == "pip"), folder / "env")
    if installer == "uv":
        run(UV, "pip", "install", "--python", python, *named, cwd=folder)
    else:
        if selection.torch:  # As its users do, for their own CUDA. It also saves pip minutes.
            run(UV, "pip", "install", "--python", python, "torch", "torchvision", cwd=folder)
        run(python, "-m", "pip", "install", "--no-compile", *named, cwd=folder)
    if any(folder.glob("env/lib/*/site-packages/torch")) != selection.torch:
        sys.exit("torch is installed where it should not be, or the reverse")
    if wanted != "io" and not any(folder.glob("env/lib/*/site-packages/mammo_kernels/_native*")):
        sys.exit("the C++ kernels were not built")
    (folder / "work").mkdir(), (folder / "home").mkdir()
    closed = [Path(parent) for name in ("env", "home") for parent, _, _ in os.walk(folder / name)]
    # Root ignores permissions unless it gives up that power.
    as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.geteuid() == 0)
    environment = {"PATH": os.defpath, "HOME": str(folder / "home"), "HF_HUB_OFFLINE": "1"}
    try:
        for path in closed:
            path.chmod(0o555)
        readme = clone / FOLDERS[wanted or "apps"] / "README.md"
        run(*as_user, python, clone / "tools/examples.py", readme, cwd=folder / "work", env=environment)
        if any(folder.glob("env/lib/*/site-packages/mammo_*/**/__pycache__")):
            sys.exit("the install was not read-only")
    finally:
        for path in closed:
            path.chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--installers", nargs="+", choices=["uv", "pip"], default=["uv", "pip"])
    parser.add_argument("--sources", nargs="+", choices=["wheel", "git"], default=["wheel", "git"])
    parser.add_argument("--selections", nargs="+", choices=SELECTIONS, default=list(SELECTIONS))
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        run("git", "clone", ROOT, clone := Path(scratch, "clone"))
        for installer, source, name in product(args.installers, args.sources, args.selections):
            with TemporaryDirectory(dir=scratch) as folder:
                start = time.monotonic()
                check(SELECTIONS[name], installer, source, clone, Path(folder))
                print(f"{name} with {installer} from {source}: {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
