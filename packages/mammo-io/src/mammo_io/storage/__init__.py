"""What is written: whole files and folders, their versions, and the cache."""

from mammo_io.storage.cache import Cache
from mammo_io.storage.cache.arrays import CachedArray
from mammo_io.storage.cache.producers import ArrayProducer, Key, Producer, digest
from mammo_io.storage.descriptions import Versioned
from mammo_io.storage.drafts import new_file, scratch_folder
from mammo_io.storage.outputs import OutputFolder, refuse_overwriting

__all__ = [
    "ArrayProducer",
    "Cache",
    "CachedArray",
    "Key",
    "OutputFolder",
    "Producer",
    "Versioned",
    "digest",
    "new_file",
    "refuse_overwriting",
    "scratch_folder",
]
