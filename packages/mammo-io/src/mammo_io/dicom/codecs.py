"""A pydicom decoding plugin on imagecodecs, which is fast, releases the GIL and reads 12-bit JPEG."""

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels import get_decoder, pixel_array
from pydicom.pixels.decoders.base import DecodeRunner

_PLUGIN = "mammo-imagecodecs"
_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(
        [uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K],
        "jpeg2k_decode",
    ),
    uid.RLELossless: "dicomrle_decode",
}
DECODER_DEPENDENCIES = dict.fromkeys(_CODECS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in _CODECS


def decode(source: bytes, runner: DecodeRunner) -> bytes:
    codec = getattr(imagecodecs, _CODECS[runner.transfer_syntax])
    stored_type = f"<u{runner.bits_allocated // 8}"
    if runner.transfer_syntax == uid.RLELossless:
        return codec(source, stored_type)
    # Lossless JPEG that stops early decodes without complaint, into wrong pixels.
    if not source.rstrip(b"\x00\xff").endswith(b"\xff\xd9"):
        raise ValueError("the compressed image is cut off")
    return codec(source).astype(stored_type, copy=False).tobytes()


def stored_values(dataset: Dataset) -> np.ndarray:
    return pixel_array(dataset, decoding_plugin=_PLUGIN * is_available(dataset.file_meta.TransferSyntaxUID))


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, "decode"))
