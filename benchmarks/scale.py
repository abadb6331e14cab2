"""`mammo index` on ever more small DICOM files: a first run, and a second after one file in 1,000 changed.

Memory is the peak of the command and its workers together, with shared pages counted once.
"""

import argparse
import sys
import time
from datetime import date
from io import BytesIO
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from pydicom import Dataset, uid

MAMMO = Path(sys.executable).with_name("mammo")
YEARS, VIEWS = (2012, 2014, 2016, 2018), list(product("LR", ("CC", "MLO")))


def template(side: str, view: str) -> bytes:
    y, x = np.indices((48, 36))
    pixels = (2000 + 25 * x + 10 * y) * (((y - 24) / 21) ** 2 + (x / 27) ** 2 < 1)
    dataset = Dataset()
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 12, generate_instance_uid=False)
    dataset.update({"Modality": "MG", "PatientID": "W88888888", "StudyDate": "19990101"})
    dataset.update({"ImageLaterality": side, "ViewPosition": view, "ImagerPixelSpacing": [5, 5]})
    dataset.StudyInstanceUID = f"2.25.{10**36}.188888888.1999"
    dataset.SOPInstanceUID = f"{dataset.StudyInstanceUID}.{VIEWS.index((side, view))}"
    dataset.save_as(content := BytesIO(), enforce_file_format=True)
    return content.getvalue()


def write_study(folder: Path, count: int) -> list[Path]:
    """Each woman has four exams of four views, about EMBED's mean. No two files have the same pixels."""
    templates, paths, rng = {view: template(*view) for view in VIEWS}, [], np.random.default_rng(0)
    women = range(-(-count // 16))
    for woman, year, view in islice(product(women, YEARS, VIEWS), count):
        content = bytearray(templates[view].replace(b"88888888", b"%08d" % woman))
        content = content.replace(b"19990101", b"%d0101" % year).replace(b".1999", b".%d" % year)
        content[-24 * 72 : -24 * 72 + 16 : 2] = rng.bytes(8)
        paths.append(folder / f"dicom/{woman}/{year}-{'-'.join(view)}.dcm")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        paths[-1].write_bytes(content)
    rows = (f"W{n:08},{date(2020, 1, 1) if n % 20 == 0 else ''},2023-01-01,{40 + n % 35}\n" for n in women)
    (folder / "outcomes.csv").write_text("patient_id,diagnosis_date,last_followup_date,age\n" + "".join(rows))
    return paths


def measured(command: list[object]) -> tuple[float, float]:
    """Return the seconds and the peak MB."""
    start, process, peak = time.perf_counter(), psutil.Popen(list(map(str, command)), stdout=sys.stderr), 0
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        except psutil.Error:  # One has just ended.
            continue
        time.sleep(0.2)
    if process.returncode:
        raise SystemExit("the command failed")
    return time.perf_counter() - start, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[40_000, 400_000])
    parser.add_argument("--tiny", action="store_true", help="only check that it runs")
    args = parser.parse_args()
    print("| Files | First run, s | ms a file | Peak MB | Second run, s | Peak MB |\n" + "| --- " * 6 + "|")
    for count in [64] if args.tiny else args.files:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            paths = write_study(folder, count)
            command = [
                MAMMO,
                "index",
                folder / "dicom",
                "--outcomes",
                folder / "outcomes.csv",
                "--out",
                folder / "c",
            ]
            first, peak = measured(command)
            for path in paths[::1000]:
                path.touch()
            second, later_peak = measured(command)
            if (folder / "c/images.csv").read_bytes().count(b"\n") != count + 1:
                raise SystemExit("some files were left out")
        cells = f"{first:.0f} | {1e3 * first / count:.2f} | {peak:.0f} | {second:.1f} | {later_peak:.0f}"
        print(f"| {count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
