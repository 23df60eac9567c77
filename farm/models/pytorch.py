"""Exports a PyTorch module with PyTorch's own exporter. PyTorch is the user's, and optional."""

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from farm.errors import InputError, UnsupportedError
from farm.hashing import hash_fields, hash_file
from farm.models.arrays import write_npz


class ExportedModule(NamedTuple):
    """A module's ONNX file, its inputs, and the outputs that it gave when it ran eagerly."""

    model: Path
    inputs: Path
    outputs: Path


def export_module(module: Any, given: Any, folder: Path) -> ExportedModule:
    """Exports the module in eval mode, to a folder below `folder` that its contents name.

    `given` is the argument of `forward`, a tuple of arguments, or a dict of keyword arguments.
    """
    import onnx
    import torch
    from torch.utils import _pytree as pytree

    def as_tensor(leaf: Any) -> Any:
        leaf = torch.tensor(leaf) if isinstance(leaf, np.ndarray) else leaf
        if not isinstance(leaf, torch.Tensor):
            return leaf
        # A copy, since a module may write to its input.
        return leaf.detach().to(torch.float32 if leaf.is_floating_point() else None, copy=True)

    def arrays(tree: Any) -> list[Any]:
        leaves = map(as_tensor, pytree.tree_leaves(tree))
        return [leaf.cpu().numpy() for leaf in leaves if isinstance(leaf, torch.Tensor)]

    def arguments() -> Any:
        if isinstance(given, Mapping):
            return (), pytree.tree_map(as_tensor, dict(given))
        return pytree.tree_map(as_tensor, given if isinstance(given, tuple) else (given,)), {}

    name = re.sub(r"\W", "_", type(module).__name__)
    if not (inputs := arrays(arguments())):
        raise InputError(f"the input of {name} has no tensor; give one, or a tuple or dict of them")
    if any(x.is_floating_point() and x.dtype != torch.float32 for x in module.parameters()):
        module = copy.deepcopy(module).float()
    with _evaluating(module), torch.no_grad():
        positional, keywords = arguments()
        with _refused(InputError, f"{name} fails on this input", "correct it"):
            outputs = arrays(module(*positional, **keywords))
        names = [f"output_{n}" for n in range(len(outputs))] if len(outputs) > 1 else ["output"]
        positional, keywords = arguments()
        with _refused(UnsupportedError, f"PyTorch cannot export {name}", "see torch.onnx.export"):
            model = torch.onnx.export(
                module, positional, kwargs=keywords, output_names=names, dynamo=True, verbose=False
            ).model_proto
    if (len(model.graph.input), len(model.graph.output)) != (len(inputs), len(outputs)):
        raise UnsupportedError(f"{name} takes or returns other things than tensors; wrap it")
    # These hold the paths of the user's source, which would give the same model another folder.
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]
    files = ExportedModule(Path(f"{name}.onnx"), Path("inputs.npz"), Path("outputs.npz"))
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        onnx.save(model, draft / files.model)
        sources = (source.name for source in model.graph.input)
        write_npz(draft / files.inputs, dict(zip(sources, inputs, strict=True)))
        write_npz(draft / files.outputs, dict(zip(names, outputs, strict=True)))
        final = folder / hash_fields(name, [hash_file(draft / file) for file in files])[:16]
        # An earlier export of the same files may be there.
        with suppress(OSError):
            draft.rename(final)
    return ExportedModule(*(final / file for file in files))


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training


@contextmanager
def _refused(kind: type[InputError], what: str, remedy: str) -> Iterator[None]:
    """Turns any error of PyTorch or of the user's code into a refusal, with it as the cause."""
    try:
        yield
    except ImportError as error:
        raise kind(f"{what}: {error}; install {error.name}") from error
    except Exception as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise kind(f"{what}: {reason:.300}; {remedy}") from error
