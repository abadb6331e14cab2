"""Registration beside ANTs, elastix and optical flow, on known deformations and on real landmarks.

Every method gets the same two 1024×512 canvases and two threads, and returns a field. MammoRegNet is trained
first unless its folder exists, on the women that the methods were developed on.
"""

import os

os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "2"
os.environ["ANTS_RANDOM_SEED"] = "1"

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd
import torch
from deformed import CANVAS, Pair, pairs, sources

from mammo_io import fit_on_canvas, read
from mammo_io.cohort import index
from mammo_kernels.spatial import affine_displacement
from mammo_register import Aligner, Fields, Matcher, RegNetModel, Transform, train_regnet
from mammo_register.quality import doubts, measure

Method = Callable[[np.ndarray, np.ndarray], np.ndarray]


def ants_syn(current: np.ndarray, prior: np.ndarray, **options: object) -> np.ndarray:
    import ants

    with TemporaryDirectory() as scratch:
        images = ants.from_numpy(current), ants.from_numpy(prior)
        found = ants.registration(*images, "SyN", outprefix=f"{scratch}/", **options)
        field = ants.apply_transforms(*images, found["fwdtransforms"], compose=f"{scratch}/")
        return ants.image_read(field).numpy().transpose(2, 0, 1)


def elastix(current: np.ndarray, prior: np.ndarray) -> np.ndarray:
    import itk

    stages = itk.ParameterObject.New()
    for name in ("affine", "bspline"):
        stages.AddParameterMap(stages.GetDefaultParameterMap(name))
    fixed, moving = itk.image_from_array(current), itk.image_from_array(prior)
    _, found = itk.elastix_registration_method(fixed, moving, parameter_object=stages)
    with TemporaryDirectory() as scratch:
        field = itk.transformix_deformation_field(moving, found, output_directory=scratch)
    return itk.array_from_image(field).transpose(2, 0, 1)[::-1]


def optical_flow(current: np.ndarray, prior: np.ndarray) -> np.ndarray:
    images = ((255 * image / image.max()).astype(np.uint8) for image in (current, prior))
    return (
        cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        .calc(*images, None)
        .transpose(2, 0, 1)[::-1]
    )


def ours(aligner: Aligner, current: np.ndarray, prior: np.ndarray, affine: bool = False) -> np.ndarray:
    fields = aligner.fields(torch.from_numpy(np.stack([current, prior]))[None])
    return (affine_displacement(fields.matrix, current.shape) if affine else fields.final)[0].numpy()


def trained_regnet(data: Path, folder: Path) -> RegNetModel:
    if not (folder / "model.json").exists():
        manifest = pd.read_csv(data / "mias/manifest.csv", dtype=str)
        women = sorted(set(manifest.patient_id))[::2]
        manifest = manifest[manifest.patient_id.isin(women)].assign(
            path=lambda rows: f"{data}/mias/" + rows.path
        )
        manifest["split"] = np.where(manifest.patient_id.isin(women[::5]), "validation", "train")
        with TemporaryDirectory() as scratch:
            manifest.to_csv(f"{scratch}/manifest.csv", index=False)
            start = time.perf_counter()
            train_regnet(index(Path(scratch, "manifest.csv"), Path(scratch, "c")), folder, preset="small")
        print(f"Trained MammoRegNet in {time.perf_counter() - start:.0f} s\n")
    return RegNetModel.load(folder)


def scores(method: Method, known: list[Pair], data: Path) -> str:
    misses, times, qualities = [], [], []

    def aligned(*canvases: np.ndarray) -> np.ndarray:
        pair, start = np.float32(canvases) / 65535, time.perf_counter()
        field = np.ascontiguousarray(method(*pair), np.float32)
        times.append(time.perf_counter() - start)
        fields = Fields(torch.zeros(1, 2, 3), torch.from_numpy(field)[None])
        qualities.append(measure(torch.from_numpy(pair)[None], fields))
        return field

    for name in ("a-cc", "a-mlo"):
        folder = data / "pairs" / name
        canvases, places = zip(
            *fit_on_canvas([read(folder / f) for f in ("current.png", "prior.png")], CANVAS), strict=True
        )
        transform = Transform(aligned(*canvases), *places)
        marks = pd.read_csv(folder / "landmarks.csv")
        found = transform.map_points(marks[["y", "x"]].to_numpy())
        misses += np.linalg.norm(found - marks[["true_prior_y", "true_prior_x"]].to_numpy(), axis=1).tolist()
    errors = [pair.error(aligned(pair.current, pair.prior)) for pair in known]
    quality = pd.DataFrame(qualities)
    return (
        f"{len(known)} | {np.mean(errors):.1f} | {np.median(errors):.1f} | "
        f"{quality.breast_ncc_final[2:].mean():.3f} | {np.mean(misses):.0f} | {np.median(times):.3f} | "
        f"{quality.folded_percent.mean():.2f}% | {sum(bool(doubts(row)) for row in qualities[2:])}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--regnet", type=Path, default=Path(".peers/regnet"), help="its model folder")
    parser.add_argument(
        "--peer-pairs", type=int, default=12, help="how many pairs the slow peers get; 0 skips them"
    )
    args, data = parser.parse_args(), Path(os.environ["MAMMO_TEST_DATA"], "data").resolve()
    regnet, known = trained_regnet(data, args.regnet), pairs(sources(data, "report"), seed=2)
    peers: dict[str, Method] = {
        "none": lambda current, _: np.zeros((2, *current.shape)),
        "ANTs SyN, defaults": ants_syn,
        "ANTs SyN, cross-correlation": partial(ants_syn, syn_metric="CC", syn_sampling=2),
        "elastix, affine and B-spline": elastix,
    }
    quick: dict[str, Method] = {
        "OpenCV DIS flow": optical_flow,
        "MammoRegNet, affine stage": partial(ours, regnet, affine=True),
        "MammoRegNet": partial(ours, regnet),
        "mammo, no weights": partial(ours, Matcher()),
    }
    header = "Method | Pairs | Mean error | Median | NCC in breast | Landmarks | Seconds | Folded | Doubted"
    print(f"| {header} |\n" + "| --- " * 9 + "|")
    for methods, some in ((peers | quick, known[len(known) - args.peer_pairs :]), (quick, known)):
        for name, method in methods.items() if some else ():
            print(f"| {name} | {scores(method, some, data)} |", flush=True)


if __name__ == "__main__":
    main()
