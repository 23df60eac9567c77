"""Pretrained weights, from a file or the Hugging Face hub, under torchvision's or timm's names."""

import re
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgspec

from farm.errors import InfrastructureError, InputError, listing, located
from farm.graph import Graph
from farm.models.arrays import Arrays, read_npz, read_safetensors
from farm.models.feeds import Feed
from farm.models.model import Model, Preprocessing, bind
from farm.models.zoo import MOBILENET_STAGES
from farm.text import check_file, read_text

_HUB = re.compile(r"hf:([\w.-]+/[\w.-]+)(?:@([\w./-]+))?")
_WRAPPER = re.compile(r"^(module\.|model\.|_orig_mod\.)+")
_MAX_CONFIG_BYTES = 16 << 20
_TIMM_VGG = {
    "pre_logits.fc1": "classifier.0",
    "pre_logits.fc2": "classifier.3",
    "head.fc": "classifier.6",
}


def _timm_mobilenet() -> dict[str, str]:
    modules = {"conv_stem": "features.0.0", "bn1": "features.0.1", "classifier": "classifier.1"}
    blocks = (f"features.{index}" for index in count(1))
    for stage, (factor, _, repeats, _) in enumerate(MOBILENET_STAGES):
        parts = {"conv_dw": "0.0", "bn1": "0.1", "conv_pw": "1", "bn2": "2"}
        if factor > 1:
            parts = {"conv_pw": "0.0", "bn1": "0.1", "conv_dw": "1.0", "bn2": "1.1"}
            parts |= {"conv_pwl": "2", "bn3": "3"}
        for repeat, block in zip(range(repeats), blocks, strict=False):
            for timm, own in parts.items():
                modules[f"blocks.{stage}.{repeat}.{timm}"] = f"{block}.conv.{own}"
    head = next(blocks)
    return modules | {"conv_head": f"{head}.0", "bn2": f"{head}.1"}


class _Recipe(msgspec.Struct):
    """The part of timm's `pretrained_cfg` that describes preprocessing."""

    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    crop_pct: float = 0.875
    interpolation: str = "bilinear"


class _Config(msgspec.Struct):
    pretrained_cfg: _Recipe


def load_weights(model: Model, source: str, complete: bool) -> Model:
    """With `complete`, every parameter must be there."""
    path, config = _download(source) if source.startswith("hf:") else _local(Path(source))
    arrays = read_npz(path) if path.suffix.lower() == ".npz" else read_safetensors(path)
    label = Path(source)
    with located(label):
        named = _renamed(arrays, model.graph)
    model = bind(model, Feed(label, named))
    if complete and (missing := [name for name in model.graph.parameters if name not in named]):
        raise InputError(
            f"{source}: it lacks {listing(missing)}; give all of {model.name}'s weights"
        )
    notices = model.notices
    if idle := [name for name in named if name.removeprefix("%") not in model.graph.tensors]:
        notices += (f"ignored in {source}, as unused or folded into constants: {listing(idle)}",)
    return replace(model, notices=notices, preprocessing=_preprocessing(config))


def _local(path: Path) -> tuple[Path, Path]:
    check_file(path)
    if path.suffix.lower() not in (".npz", ".safetensors"):
        raise InputError(
            f"{path}: --weights takes .npz, .safetensors or hf:OWNER/NAME; "
            "convert a PyTorch checkpoint first, since loading one can run code"
        )
    return path, path.with_name("config.json")


def _download(source: str) -> tuple[Path, Path | None]:
    from huggingface_hub import errors, hf_hub_download

    if not (match := _HUB.fullmatch(source)):
        raise InputError(f"{source!r} names no repository; write hf:OWNER/NAME[@REVISION]")

    def fetch(name: str) -> Path:
        return Path(hf_hub_download(match[1], name, revision=match[2]))

    try:
        weights = fetch("model.safetensors")
        try:
            return weights, fetch("config.json")
        except errors.EntryNotFoundError:
            return weights, None
    except Exception as error:  # noqa: BLE001 - its HTTP library's errors pass through the client
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        status = getattr(response, "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"{source}: the hub does not give out its model.safetensors (status {status}); "
                "check the name, and set HF_TOKEN if it is gated"
            ) from None
        reason = str(error).partition("\n")[0].rstrip(".:") or type(error).__name__
        raise InfrastructureError(
            f"cannot download {source}: {reason}; check the network, or give --weights a file"
        ) from None


def _renamed(arrays: Arrays, graph: Graph) -> Arrays:
    modules, renamed = _TIMM_VGG | _timm_mobilenet(), Arrays()
    for given, array in arrays.items():
        name = given if given in graph.tensors else _WRAPPER.sub("", given)
        module, _, key = name.rpartition(".")
        if name not in graph.tensors:
            if key == "num_batches_tracked":
                continue
            name = f"{modules[module]}.{key}" if module in modules else name
            name = name if name in graph.tensors else given
            if name != given and module.startswith("pre_logits") and array.ndim == 4:
                # timm keeps VGG's dense layers as convolutions.
                array = array.reshape(len(array), -1)
        if name in renamed:
            raise InputError(f"it gives {name!r} twice, once as {given!r}; keep one")
        renamed[name] = array
    return renamed


def _preprocessing(config: Path | None) -> Preprocessing:
    if config is None or not config.is_file():
        return Preprocessing()
    try:
        text = read_text(config, _MAX_CONFIG_BYTES)
        recipe = msgspec.json.decode(text, type=_Config).pretrained_cfg
    except (msgspec.DecodeError, InputError, RecursionError):
        # Any project may have a file of this name.
        return Preprocessing()
    known = recipe.interpolation in ("nearest", "bilinear", "bicubic", "lanczos")
    if not known or min(recipe.std) <= 0 or not 0.1 <= recipe.crop_pct <= 1:
        raise InputError(f"{config}: interpolation, std or crop_pct is out of range; correct it")
    return Preprocessing(recipe.mean, recipe.std, recipe.crop_pct, recipe.interpolation)
