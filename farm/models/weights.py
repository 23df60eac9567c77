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
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_SHARD = re.compile(r"[\w-][\w.-]*\.safetensors")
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


class _ShardIndex(msgspec.Struct):
    weight_map: dict[str, str]


def load_weights(model: Model, source: str, complete: bool) -> Model:
    """The model with the values of --weights. With `complete`, no parameter may be missing."""
    paths, config = _download(source) if source.startswith("hf:") else _local(Path(source))
    arrays = Arrays()
    for path in paths:
        arrays |= read_npz(path) if path.suffix.lower() == ".npz" else read_safetensors(path)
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


def _local(path: Path) -> tuple[list[Path], Path]:
    check_file(path)
    if path.suffix.lower() not in (".npz", ".safetensors"):
        raise InputError(
            f"{path}: --weights takes .npz, .safetensors or hf:OWNER/NAME; "
            "convert a PyTorch checkpoint first, since loading one can run code"
        )
    return [path], path.with_name("config.json")


def _download(source: str) -> tuple[list[Path], Path | None]:
    """A repository's safetensors files, and its config.json if it has one."""
    if weights := _fetch(source, _WEIGHTS):
        return [weights], _fetch(source, "config.json")
    if not (index := _fetch(source, _INDEX)):
        raise InputError(
            f"{source}: the hub has neither {_WEIGHTS} nor {_INDEX} for it; "
            "check the name, or convert its weights and give --weights the file"
        )
    try:
        listed = msgspec.json.decode(read_text(index, _MAX_CONFIG_BYTES), type=_ShardIndex)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{source}: its {_INDEX} is damaged ({error}); tell its owner") from None
    shards = []
    for name in sorted(set(listed.weight_map.values())):
        if not (_SHARD.fullmatch(name) and (shard := _fetch(source, name))):
            raise InputError(f"{source}: it lacks the shard {name!r} of its index; tell its owner")
        shards.append(shard)
    return shards, _fetch(source, "config.json")


def _fetch(source: str, name: str) -> Path | None:
    """One file of a repository, or None if the hub has said that there is no such file."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if not (match := _HUB.fullmatch(source)):
        raise InputError(f"{source!r} names no repository; write hf:OWNER/NAME[@REVISION]")
    try:
        return Path(hf_hub_download(match[1], name, revision=match[2]))
    except Exception as error:  # noqa: BLE001 - its HTTP library's errors pass through the client
        # The client words any failure to reach the hub as a file that is not found.
        unreached = isinstance(error, errors.LocalEntryNotFoundError)
        cause = error.__cause__ if unreached and error.__cause__ else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        unknown = errors.RepositoryNotFoundError | errors.RevisionNotFoundError
        if status == 404 and not isinstance(cause, unknown):
            return None
        # The cache remembers a file's absence too, and marks it with an object that is no path.
        if unreached and not isinstance(
            try_to_load_from_cache(match[1], name, revision=match[2]), str | None
        ):
            return None
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"{source}: the hub does not give out its {name} (status {status}); "
                "check the name, and set HF_TOKEN if it is gated"
            ) from None
        reason = str(cause).partition("\n")[0].rstrip(".:") or type(cause).__name__
        raise InfrastructureError(
            f"cannot download {source}: {name}: {f'status {status}' if status else reason}; "
            "check the network and try again, or give --weights a file"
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
    except (msgspec.DecodeError, InputError, RecursionError) as error:
        # Any project may have a file of this name, so it is no reason to refuse.
        return Preprocessing(
            notice=f"{config} gives no timm preprocessing ({error}), so the picture gets ImageNet's"
        )
    known = recipe.interpolation in ("nearest", "bilinear", "bicubic", "lanczos")
    if not known or min(recipe.std) <= 0 or not 0.1 <= recipe.crop_pct <= 1:
        raise InputError(f"{config}: interpolation, std or crop_pct is out of range; correct it")
    return Preprocessing(recipe.mean, recipe.std, recipe.crop_pct, recipe.interpolation)
