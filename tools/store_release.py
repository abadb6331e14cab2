"""Write the files in ``tests/released`` with the code of a released commit.

    python tools/store_release.py COMMIT FOLDER

Each release trains on the simulated women in FOLDER, which the first one to run makes. Large weights are
then replaced by a repeat of their first values and saved again by that release, so that they compress.
Its masks are stored too, by each image's checksum, since later fixes to masks change predictions.
The release of model 1 also needs charset-normalizer.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
KEPT_WOMEN = [f"SIM7-{number:05}" for number in (1, 2, 3, 4)]
QUICK = "--preset small --size 64x32 --epochs 2"
FULL = "--asymmetry --bilateral elastic-net --factor age_at_entry --incidence 0.005"
UNTESTED = {"cache", "training", "overview.png", "warped.png", "field.mha", "report-figures", "roc.png"}
# An editable install of today's kernels would come before the release's.
UNHOOK = "import sys; sys.meta_path = [f for f in sys.meta_path if 'ScikitBuild' not in type(f).__name__]\n"
COMMAND = "import mammo_apps.cli as cli; cli.main()"
SHRINK = """
import sys, numpy as np, pathlib
from mammo_io.models import load_model, save_model
from mammo_register import RegNetCard
from mammo_risk.deep.model import RiskCard
folder = pathlib.Path(sys.argv[1])
card, weights = load_model(folder, RegNetCard if folder.name == "regnet" else RiskCard)
for name, array in weights.items():
    if array.size > 1000 and not name.startswith("bilateral"):
        weights[name] = np.resize(array.ravel()[:211], array.shape)
save_model(folder, card, weights)
"""
MASKS = """
import sys, zlib, numpy as np, pathlib, mammo_io
from mammo_features.regions import _resampled
masks = {}
for file in pathlib.Path("kept/dicom").glob("*/*"):
    for spacing_mm in (None, 3.3):
        image = _resampled(mammo_io.read(file), spacing_mm)
        breast = mammo_io.breast_mask(image)
        muscle = mammo_io.pectoral_mask(image) if hasattr(mammo_io, "pectoral_mask") else breast & False
        masks[str(zlib.crc32(image.pixels.tobytes()))] = [breast, muscle]
np.savez(sys.argv[1], **masks)
"""


class Release:
    def __init__(self, commit: str, checkout: Path, folder: Path) -> None:
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", checkout], input=archive.stdout, check=True)
        sources = [*checkout.glob("packages/*/src"), checkout / "apps/src", checkout / "kernels/src"]
        paths = [*map(str, sources), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        self.folder = folder

    def python(self, program: str, arguments: str) -> None:
        command = [sys.executable, "-c", UNHOOK + program, *arguments.split()]
        subprocess.run(command, cwd=self.folder, env=self.environment, check=True)

    def mammo(self, arguments: str) -> None:
        self.python(COMMAND, arguments)


def simulate(release: Release) -> None:
    release.mammo("simulate all --women 200 --size 80x60 --seed 7")
    for woman in KEPT_WOMEN:
        shutil.copytree(release.folder / "all/dicom" / woman, release.folder / "kept/dicom" / woman)
    header, *rows = (release.folder / "all/outcomes.csv").read_text().splitlines()
    (release.folder / "kept/outcomes.csv").write_text("\n".join([header, *rows[: len(KEPT_WOMEN)], ""]))


def store_models(release: Release, commit: str, out: str) -> int:
    """Return their format's version."""
    release.mammo(f"index all/dicom --outcomes all/outcomes.csv --out {commit}")
    release.mammo(f"index kept/dicom --outcomes kept/outcomes.csv --out {commit}-kept")
    release.mammo(f"train bilateral {commit} --horizon 5 --out {out}/bilateral")
    release.mammo(f"train regnet {commit} {QUICK} --epochs 1 --out {out}/regnet")
    release.python(SHRINK, f"{out}/regnet")
    version = json.loads((release.folder / out / "regnet/model.json").read_text())["format_version"]
    risk_models = {"risk": f"--regnet {out}/regnet"}
    if version == 2:
        risk_models["feat"] = "--align feat-reg --unit view"
    if version >= 3:
        risk_models["full"] = FULL
    for name, options in risk_models.items():
        release.mammo(f"train risk {commit} {QUICK} {options} --out {out}/{name}")
        release.python(SHRINK, f"{out}/{name}")
    for name in ("bilateral", *risk_models):
        release.mammo(f"predict {out}/{name} {commit}-kept --split all --out {out}/{name}.csv")
    release.python(MASKS, f"{out}/masks.npz")
    return version


def store_cohort_and_transform(release: Release, out: str) -> None:
    images = sorted((release.folder / "kept/dicom" / KEPT_WOMEN[1]).glob("*-L-CC.dcm"))
    turned = min((release.folder / "kept/dicom" / KEPT_WOMEN[0]).iterdir())
    (release.folder / "overrides.csv").write_text(f"path,action\n{turned},turn\n")
    release.mammo(
        f"index kept/dicom --outcomes kept/outcomes.csv --overrides overrides.csv --out {out}/cohort"
    )
    (release.folder / "points.csv").write_text("x,y\n10,30\n20,45.5\n")
    options = f"--model {out}/regnet --points points.csv"
    release.mammo(f"register {images[1]} {images[0]} {options} --out {out}/registration")
    release.mammo(f"evaluate {out}/bilateral.csv --out {out}/report")


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if UNTESTED & set(Path(member.name).parts):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("folder", type=Path, help="The cohort will record its path: use /data/study.")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    out = f"{args.commit}-stored"
    with TemporaryDirectory() as checkout:
        release = Release(args.commit, Path(checkout), args.folder)
        stored = {args.commit: out}
        if not (args.folder / "kept").exists():
            simulate(release)
            stored["kept"] = "kept"
        if store_models(release, args.commit, out) >= 3:
            store_cohort_and_transform(release, out)
    for name, folder in stored.items():
        with tarfile.open(ROOT / f"tests/released/{name}.tar.xz", "w:xz", preset=9) as archive:
            archive.add(args.folder / folder, name, filter=without_owner)


if __name__ == "__main__":
    main()
