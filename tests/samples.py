"""Small inputs that several test modules build."""

import numpy as np
from pydicom import Dataset, uid
from scipy import ndimage

from mammo_io import Mammogram


def outline(shape=(120, 90)):
    """Half an ellipse, with the chest wall at the left."""
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    return ((y - 0.5) / 0.42) ** 2 + (x / 0.7) ** 2 < 1


def phantom(seed=0, shape=(120, 90)):
    texture = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2)
    return Mammogram(((30000 + 6000 * texture / texture.std()).clip(9000) * outline(shape)).astype(np.uint16))


def oblique(shape):
    """An MLO view, and its pectoral muscle."""
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    muscle = x / 0.3 + y / 0.55 < 1
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    pixels = (28000 + 3000 * texture / texture.std() + 14000 * muscle) * (
        outline(shape) | (x < 0.45) & (y < 0.5)
    )
    return Mammogram(pixels.astype(np.uint16)), muscle


def dicom(stored=None, bits=12, photometric="MONOCHROME2", **tags):
    dataset = Dataset()
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.set_pixel_data(phantom().pixels >> 4 if stored is None else stored, photometric, bits)
    dataset.update(
        {"Modality": "MG", "PatientID": "007", "ImageLaterality": "L", "ViewPosition": "CC", **tags}
    )
    return dataset


def item(**tags):
    """An item of a sequence."""
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path
