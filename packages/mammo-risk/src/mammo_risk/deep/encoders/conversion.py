"""Weights that the transformers library saved, as those of the timm model with the same architecture."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import timm
import torch
from torch import Tensor

Weights = Mapping[str, Tensor]


class _Family(NamedTuple):
    """One kind of model: a weight that only it has, and how its names become timm's, rule after rule."""

    telltale: str
    renamings: tuple[tuple[str, str], ...]


_TRANSFORMER = _Family(
    "embeddings.cls_token",
    (
        (r"^embeddings\.cls_token", "cls_token"),
        (r"^embeddings\.register_tokens", "reg_token"),
        (r"^embeddings\.position_embeddings", "pos_embed"),
        (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
        (r"^encoder\.layer\.", "blocks."),
        (r"attention\.output\.dense", "attn.proj"),
        (r"attention\.attention\.", "attn."),
        (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
        (r"layernorm_before", "norm1"),
        (r"layernorm_after", "norm2"),
        (r"intermediate\.dense", "mlp.fc1"),
        (r"output\.dense", "mlp.fc2"),
        (r"^layernorm\.", "norm."),
    ),
)
_RESNET = _Family(
    "embedder.embedder.convolution.weight",
    (
        (r"^embedder\.embedder\.convolution", "conv1"),
        (r"^embedder\.embedder\.normalization", "bn1"),
        *((rf"^encoder\.stages\.{stage}\.layers", f"layer{stage + 1}") for stage in range(4)),
        *((rf"layer\.{step}\.convolution", f"conv{step + 1}") for step in range(3)),
        *((rf"layer\.{step}\.normalization", f"bn{step + 1}") for step in range(3)),
        (r"shortcut\.convolution", "downsample.0"),
        (r"shortcut\.normalization", "downsample.1"),
    ),
)
_WITH_A_HEAD = r"^(dinov2|dinov2_with_registers|vit|resnet)\."  # Before each name, in a classifier's file.
_UNUSED = ("embeddings.mask_token", "classifier.", "pooler.")

# What weights with no stated architecture are compared with.
_RECOGNISED = (
    *(f"vit_{size}_patch14{kind}_dinov2" for size in ("small", "base", "large") for kind in ("", "_reg4")),
    *(f"vit_{size}_patch{side}_224" for size in ("tiny", "small", "base", "large") for side in (16, 8)),
    *(f"vit_{size}_patch16_384" for size in ("base", "large")),
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
)
_HEADS = ("head.", "fc.")


def _renamed(weights: Weights, family: _Family) -> dict[str, Tensor]:
    renamed = {}
    for name, tensor in weights.items():
        for pattern, replacement in family.renamings:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    return renamed


def _in_timms_layout(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Join a renamed transformer's queries, keys and values, and place its registers. It works in place."""
    for name in [name for name in weights if ".attn.query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat(parts)
    if "reg_token" in weights:  # timm then keeps positions for the patches alone.
        weights["cls_token"] = weights["cls_token"] + weights["pos_embed"][:, :1]
        weights["pos_embed"] = weights["pos_embed"][:, 1:]
    return weights


def with_timms_names(weights: Weights) -> Weights:
    """Convert the transformers library's DINOv2, ViT or ResNet. Other weights are returned as they are."""
    bare = {re.sub(_WITH_A_HEAD, "", name): tensor for name, tensor in weights.items()}
    bare = {name: tensor for name, tensor in bare.items() if not name.startswith(_UNUSED)}
    if _TRANSFORMER.telltale in bare:
        return _in_timms_layout(_renamed(bare, _TRANSFORMER))
    if _RESNET.telltale in bare:
        return _renamed(bare, _RESNET)
    return weights


def _shapes(weights: Weights) -> dict[str, torch.Size]:
    """Return the shapes of all that an encoder uses: no classifier, and no count of batches."""
    return {
        name: tensor.shape for name, tensor in weights.items() if tensor.ndim and not name.startswith(_HEADS)
    }


def recognise(weights: Weights) -> str | None:
    """Return the name of a common timm model that has exactly these weights, which have timm's names."""
    wanted = _shapes(weights)
    for name in filter(timm.is_model, _RECOGNISED):
        with torch.device("meta"):  # No memory is taken, and no number drawn.
            candidate = timm.create_model(name, num_classes=0)
        if _shapes(candidate.state_dict()) == wanted:
            return name
    return None
