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
    """Return JSON data that names the tensors. A dict becomes pairs, because its keys may be numbers."""
    if isinstance(value, torch.Tensor):
        # Fused Adam pairs a weight with its moments by address, so the layout must come back too.
        name, last = str(len(tensors)), value.ndim == 4 and value.stride(1) == 1
        tensors[name] = value.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"tensor": name, "channels_last": last}
    if isinstance(value, dict):
        return {"pairs": [[key, _packed(item, tensors)] for key, item in value.items()]}
    return [_packed(item, tensors) for item in value] if isinstance(value, list | tuple) else value


def _unpacked(value: Any, tensors: dict[str, torch.Tensor]) -> Any:
    if isinstance(value, list):
        return [_unpacked(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    if "pairs" in value:
        return {key: _unpacked(item, tensors) for key, item in value["pairs"]}
    layout = torch.channels_last if value["channels_last"] else torch.contiguous_format
    return tensors[value["tensor"]].clone(memory_format=layout)


class SafeCheckpoints(CheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        tensors: dict[str, torch.Tensor] = {}
        structure = json.dumps(_packed(checkpoint, tensors))
        with new_file(Path(path)) as draft:
            draft.write_bytes(safetensors.torch.save(tensors, {"structure": structure}))

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: Any = None
    ) -> dict[str, Any]:
        try:
            with safetensors.safe_open(path, "pt") as stored:
                structure = json.loads(stored.metadata()["structure"])
            return _unpacked(structure, safetensors.torch.load_file(path))
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError("this checkpoint is damaged; delete it to start again", path) from error

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)
