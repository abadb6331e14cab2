"""Lightning's checkpoints as safetensors, so that resuming never unpickles anything."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from lightning.pytorch.plugins import CheckpointIO

from mammo_io import InputError
from mammo_io.storage import new_file


def _packed(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """Return ``value`` as JSON data. Its tensors are added to ``tensors``, and the data names them."""
    if isinstance(value, torch.Tensor):
        name = str(len(tensors))
        tensors[name] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
        # Fused Adam pairs a weight with its moments by address, so the layout must come back too.
        channels_last = value.ndim == 4 and value.stride(1) == 1
        return {"tensor": name, "channels_last": channels_last}
    if isinstance(value, dict):  # Its keys may be numbers, which those of a JSON object may not.
        return {"pairs": [[key, _packed(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_packed(item, tensors) for item in value]
    return value


def _unpacked(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    """Undo `_packed`. Tuples come back as lists."""
    if isinstance(value, list):
        return [_unpacked(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return {key: _unpacked(item, tensors) for key, item in value["pairs"]}
    layout = torch.channels_last if value["channels_last"] else torch.contiguous_format
    return tensors[value["tensor"]].clone(memory_format=layout)


class SafeCheckpoints(CheckpointIO):
    """A checkpoint is its tensors, and in the file's metadata the JSON that holds them together."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        """Write it atomically. It may hold only tensors and JSON data. ``storage_options`` is ignored."""
        tensors: dict[str, torch.Tensor] = {}
        structure = json.dumps(_packed(checkpoint, tensors))
        with new_file(Path(path)) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, {"structure": structure}))

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: Any = None
    ) -> dict[str, Any]:
        """Return it on the CPU, whatever the options, with tuples as lists. Damage raises `InputError`."""
        try:
            with safetensors.safe_open(path, "pt") as stored:
                structure = json.loads(stored.metadata()["structure"])
            return _unpacked(structure, safetensors.torch.load_file(path))
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError("this checkpoint is damaged; delete it to start again", path) from error

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)
