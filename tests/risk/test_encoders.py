"""Encoders from every kind of source, against the libraries that publish them. Nothing is downloaded."""

import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from huggingface_hub.errors import LocalEntryNotFoundError
from safetensors.torch import save_file
from samples import outline

from mammo_io import Canvas, InputError
from mammo_risk.deep.encoders import load_encoder, published
from mammo_risk.deep.nn.brightness import comparable_brightness
from mammo_risk.deep.nn.encoder import Encoder, tissue_cells, tissue_shares
from mammo_risk.deep.settings import PRESETS, RiskSettings

FROZEN = PRESETS["frozen"].replace(canvas=Canvas(rows=112, columns=112))
WHOLE = FROZEN.replace(tissue_only=False)
MEAN, SD = [0.2, 0.3, 0.5], [0.1, 0.2, 0.4]
SMALL_DINO = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518, "patch_size": 14}
PEERS = {
    "dinov2": lambda transformers: transformers.Dinov2Model(transformers.Dinov2Config(**SMALL_DINO)),
    "registers": lambda transformers: transformers.Dinov2WithRegistersModel(
        transformers.Dinov2WithRegistersConfig(**SMALL_DINO)
    ),
    "vit": lambda transformers: transformers.ViTForImageClassification(
        transformers.ViTConfig(hidden_size=192, num_attention_heads=3, intermediate_size=768)
    ),
    "resnet": lambda transformers: transformers.ResNetForImageClassification(transformers.ResNetConfig()),
}


def breast(shape=(112, 112), seed=0):
    texture = np.random.default_rng(seed).uniform(0.2, 0.8, shape)
    return torch.tensor(outline(shape) * texture, dtype=torch.float32)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A folder that stands for the hub: `owner/name` is a path in it."""

    def download(repository, name):
        if not (tmp_path / repository).exists():
            raise LocalEntryNotFoundError("no connection")
        return str(tmp_path / repository / name)

    monkeypatch.setattr(published, "hf_hub_download", download)
    return tmp_path


@pytest.mark.parametrize(
    ("kind", "side"), [("dinov2", 518), ("registers", 518), ("vit", 224), ("resnet", 64)]
)
def test_a_transformers_repository_gives_that_librarys_features(hub, kind, side):
    # It is no dependency, since Lightning would then import it at every start.
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    peer = PEERS[kind](transformers).eval()
    with torch.no_grad():
        for weight in peer.parameters():  # Else norms and scales would all be 1, and could be swapped.
            weight.add_(0.02 * torch.randn_like(weight))
    peer.save_pretrained(hub / "owner/name")
    (hub / "owner/name/preprocessor_config.json").write_text(
        json.dumps({"image_mean": MEAN, "image_std": SD})
    )
    encoder = load_encoder(WHOLE.replace(encoder="owner/name", encoder_stage=1)).encoder
    if kind in ("dinov2", "registers"):  # Only two blocks are compared, and each is slow at this size.
        peer.encoder.layer = peer.encoder.layer[:3]
    canvas = breast((side, side))
    colours = (canvas - torch.tensor(MEAN)[:, None, None]) / torch.tensor(SD)[:, None, None]
    with torch.no_grad():
        ours = encoder(canvas[None])[0]
        states = peer(colours[None], output_hidden_states=True).hidden_states
    theirs = states[1][0]
    if kind != "resnet":  # Its first state is before any block, and its patches follow other tokens.
        theirs = states[2][0, -ours[0].numel() :].T.reshape(ours.shape)
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=2e-3)


def test_the_default_repositorys_names_become_timms(hub):
    """The names are those in facebook/dinov2-small's file."""
    ours = timm.create_model("vit_small_patch14_dinov2").state_dict()
    ours = {name: torch.rand_like(weight) for name, weight in ours.items()}
    theirs = {"embeddings.cls_token": ours["cls_token"], "embeddings.position_embeddings": ours["pos_embed"]}
    theirs["embeddings.mask_token"] = torch.zeros(1, 384)
    layers = {"norm1": "norm1", "norm2": "norm2", "mlp.fc1": "mlp.fc1", "mlp.fc2": "mlp.fc2"}
    layers["attention.output.dense"] = "attn.proj"
    for part in ("weight", "bias"):
        theirs[f"embeddings.patch_embeddings.projection.{part}"] = ours[f"patch_embed.proj.{part}"]
        theirs[f"layernorm.{part}"] = ours[f"norm.{part}"]
        for n in range(12):
            theirs |= {
                f"encoder.layer.{n}.{a}.{part}": ours[f"blocks.{n}.{b}.{part}"] for a, b in layers.items()
            }
            thirds = zip(("query", "key", "value"), ours[f"blocks.{n}.attn.qkv.{part}"].chunk(3), strict=True)
            theirs |= {f"encoder.layer.{n}.attention.attention.{a}.{part}": b.clone() for a, b in thirds}
            theirs |= {
                f"encoder.layer.{n}.layer_scale{k}.lambda1": ours[f"blocks.{n}.ls{k}.gamma"] for k in "12"
            }
    save_file(theirs, hub / "w.safetensors")
    encoder = load_encoder(FROZEN, hub / "w.safetensors").encoder
    assert (encoder.settings.encoder, len(encoder.body.model.blocks)) == ("vit_small_patch14_dinov2", 8)
    assert all(torch.equal(weight, ours[name]) for name, weight in encoder.body.model.state_dict().items())


def test_a_timm_model_is_the_same_from_a_repository_a_folder_or_a_file(hub):
    whole = timm.create_model("resnet18").eval()
    folder = hub / "timm/resnet18.mine"
    folder.mkdir(parents=True)
    save_file(whole.state_dict(), folder / "model.safetensors")
    save_file(whole.state_dict(), hub / "bare.safetensors")
    stated = {"architecture": "resnet18", "pretrained_cfg": {"mean": MEAN, "std": SD}}
    (folder / "config.json").write_text(json.dumps(stated))
    canvas = breast()
    sources = {
        "timm/resnet18.mine": (MEAN, SD),
        "hf-hub:timm/resnet18.mine": (MEAN, SD),
        folder: (MEAN, SD),
        hub / "bare.safetensors": (whole.pretrained_cfg["mean"], whole.pretrained_cfg["std"]),
    }
    for source, (mean, sd) in sources.items():
        encoder = load_encoder(WHOLE.replace(encoder=source)).encoder
        assert (encoder.settings.encoder, encoder.settings.encoder_stage) == ("resnet18", 3)
        colours = (canvas - torch.tensor(mean)[:, None, None]) / torch.tensor(sd)[:, None, None]
        with torch.no_grad():
            [theirs] = whole.forward_intermediates(colours[None], [3], intermediates_only=True)
            torch.testing.assert_close(encoder(canvas[None]), theirs, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": "hf-hub:other/place"}, "timm has no model called"),
        ({"architecture": "resnet34"}, "another model than resnet34"),
        ({"architecture": "vit_huge_patch14_224"}, "another model than vit_huge"),
        ({"model_type": "own", "auto_map": {"AutoModel": "code.Model"}}, "no common DINOv2"),
    ],
)
def test_a_repository_cannot_choose_code_a_place_or_other_weights(hub, config, message):
    (hub / "a/b").mkdir(parents=True)
    save_file(timm.create_model("test_resnet").state_dict(), hub / "a/b/model.safetensors")
    (hub / "a/b/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        load_encoder(FROZEN.replace(encoder="a/b"))


def test_without_a_network_the_error_gives_both_ways_on(hub):
    with pytest.raises(InputError, match=r"dinov2-small.*folder as `encoder`.*`preset='small'`"):
        load_encoder(FROZEN)
    with pytest.raises(InputError, match="Unknown model") as error:
        load_encoder(FROZEN.replace(encoder=Path("weights/missing.safetensors")))
    assert "network" not in str(error.value)
    with pytest.raises(InputError, match="needs a timm name"):
        load_encoder(FROZEN.replace(pretrained=False))


def test_a_file_stands_in_for_a_repository_and_may_have_a_timm_models_name(hub, monkeypatch):
    monkeypatch.chdir(hub)
    save_file(timm.create_model("test_convnext").state_dict(), "w.safetensors")
    save_file(timm.create_model("resnet18").state_dict(), "resnet18.safetensors")
    named = load_encoder(FROZEN.replace(encoder="timm/test_convnext"), "w.safetensors").encoder
    assert named.settings.encoder == "test_convnext"
    assert load_encoder(FROZEN.replace(encoder="resnet18.safetensors")).encoder.settings.encoder == "resnet18"
    with pytest.raises(InputError, match="only for a timm name or a hub repository"):
        load_encoder(FROZEN.replace(encoder="resnet18.safetensors"), "w.safetensors")


def test_dropping_the_background_equals_hiding_it_from_attention():
    encoder = Encoder(FROZEN.replace(encoder="test_vit", encoder_stage=2))
    canvas, transformer = breast(), encoder.body.model
    is_tissue = tissue_cells(tissue_shares(canvas[None], (7, 7))).flatten()
    assert 0.2 < is_tissue.float().mean() < 0.8
    tokens = transformer._pos_embed(
        transformer.patch_embed(encoder._standardised(comparable_brightness(canvas)[None]))
    )
    visible = torch.cat([torch.ones(1, dtype=bool), is_tissue])
    for block in transformer.blocks:
        tokens = block(tokens, attn_mask=torch.zeros(50, 50).masked_fill(~visible, -torch.inf))
    expected = torch.nn.functional.layer_norm(tokens[0, 1:], [encoder.width]) * is_tissue[:, None]
    torch.testing.assert_close(encoder(canvas[None])[0].flatten(1).T, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["test_vit", "test_resnet", "test_convnext"])
def test_a_map_ignores_exposure_and_is_zero_outside_the_breast(name):
    encoder = load_encoder(FROZEN.replace(encoder=name, pretrained=False)).encoder
    canvas = breast()
    flat = (0.6 + 0.3 * canvas).where(canvas > 0, 0)  # As a vendor with a wide window shows it.
    first, second = encoder(torch.stack([canvas, flat]))
    torch.testing.assert_close(first, second, rtol=1e-2, atol=1e-3)
    assert torch.equal(first.abs().sum(0) > 0, tissue_cells(tissue_shares(canvas[None], first.shape[1:]))[0])
    assert encoder(torch.zeros(1, 112, 112)).isfinite().all()


def test_naming_an_encoder_brings_its_normalisation_and_the_paper_keeps_its_own():
    assert RiskSettings.from_preset("small", encoder="resnet18").normalisation == "encoder"
    assert RiskSettings.from_preset("frozen", encoder="resnet18").encoder_stage is None
    paper = RiskSettings.from_preset("paper")
    assert (paper.normalisation, paper.augment, paper.frozen) == ("mirai", False, False)
