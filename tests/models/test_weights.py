import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save, save_file

from farm.models import ZOO, load_model
from farm.models.model import Preprocessing
from tests.models.helpers import noise, refusal
from tests.support import FARM

# The indices of the convolutions in torchvision's VGG-16.
VGG16_CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)


def vgg_weights(dense_names):
    """The names are VGG-16's, and the sizes vgg-tiny's."""
    widths = (3, 5, 5, 7, 7, 11, 11, 11, 19, 19, 19, 37, 37, 37)
    shapes = {
        f"features.{index}": (widths[at + 1], widths[at], 3, 3)
        for at, index in enumerate(VGG16_CONVOLUTIONS)
    }
    shapes |= dict(zip(dense_names, [(67, 37), (43, 67), (10, 43)], strict=True))
    return {
        f"{module}.{key}": noise(*(shape if key == "weight" else shape[:1]))
        for module, shape in shapes.items()
        for key in ("weight", "bias")
    }


TORCHVISION = vgg_weights(["classifier.0", "classifier.3", "classifier.6"])


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("vgg16", 138_357_544),
        ("resnet18", 11_689_512),
        ("squeezenet", 1_235_496),
        ("mobilenet-v2", 3_504_872),
    ],
)
def test_the_zoo_has_torchvisions_parameter_counts(name, count):
    graph = ZOO[name]()
    assert sum(graph.tensors[p].size for p in graph.parameters if "running" not in p) == count


def test_timms_names_and_torchvisions_give_the_same_vgg(tmp_path):
    timm = vgg_weights(["pre_logits.fc1", "pre_logits.fc2", "head.fc"])
    for name in ("pre_logits.fc1.weight", "pre_logits.fc2.weight"):
        timm[name] = timm[name][..., None, None]
    save_file(timm, tmp_path / "timm.safetensors")
    np.savez(tmp_path / "wrapped.npz", **{f"module.{n}": a for n, a in TORCHVISION.items()})
    for file in ("timm.safetensors", "wrapped.npz"):
        model = load_model("vgg-tiny", weights=str(tmp_path / file))
        np.testing.assert_equal(model.values, TORCHVISION)
    assert set(ZOO["vgg16"]().parameters) == set(TORCHVISION)


def test_timms_mobilenet_is_mapped_block_by_block(tmp_path):
    convolutions, norms = ["conv_stem", "blocks.0.0.conv_dw", "blocks.0.0.conv_pw"], ["bn1"]
    norms += ["blocks.0.0.bn1", "blocks.0.0.bn2"]
    for stage, repeats in enumerate((2, 3, 4, 3, 3, 1), 1):
        for block in (f"blocks.{stage}.{repeat}" for repeat in range(repeats)):
            convolutions += [f"{block}.conv_{kind}" for kind in ("pw", "dw", "pwl")]
            norms += [f"{block}.bn{index}" for index in (1, 2, 3)]
    names = []
    for conv, norm in zip([*convolutions, "conv_head"], [*norms, "bn2"], strict=True):
        names.append(f"{conv}.weight")
        names += [f"{norm}.{key}" for key in ("weight", "bias", "running_mean", "running_var")]
    names += ["classifier.weight", "classifier.bias"]
    graph = ZOO["mobilenet-v2"]()
    arrays = {
        name: np.full(graph.tensors[own].shape, at, np.float16)
        for at, (name, own) in enumerate(zip(names, graph.parameters, strict=True))
    }
    save_file(arrays | {"bn1.num_batches_tracked": np.array(7)}, tmp_path / "w.safetensors")
    values = load_model("mobilenet-v2", weights=str(tmp_path / "w.safetensors")).values
    assert [values[own].flat[0] for own in graph.parameters] == list(range(len(names)))


def test_bfloat16_and_a_timm_configuration_are_understood(tmp_path):
    halved = {name: array.astype(ml_dtypes.bfloat16) for name, array in TORCHVISION.items()}
    save_file(halved, tmp_path / "model.safetensors")
    recipe = {"mean": [0.5] * 3, "std": [0.25] * 3, "crop_pct": 0.9, "interpolation": "bicubic"}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": recipe}))
    model = load_model("vgg-tiny", weights=str(tmp_path / "model.safetensors"))
    np.testing.assert_allclose(model.values["features.0.bias"], noise(5), rtol=0.01)
    assert model.preprocessing == Preprocessing((0.5,) * 3, (0.25,) * 3, 0.9, "bicubic")


def test_a_zoo_model_needs_all_of_its_weights(tmp_path):
    path = tmp_path / "w.npz"
    np.savez(path, **{name: a for name, a in TORCHVISION.items() if name != "features.2.bias"})
    expected = f"{path}: it lacks 'features.2.bias'; give all of vgg-tiny's weights"
    assert refusal("vgg-tiny", None, path) == expected
    assert "the model has no tensor" in refusal("lenet", None, path)


def test_a_pickle_and_a_malformed_repository_are_refused(tmp_path):
    (tmp_path / "w.pth").write_bytes(b"\x80\x04.")
    assert "loading one can run code" in refusal("lenet", None, tmp_path / "w.pth")
    assert "write hf:OWNER/NAME" in refusal("lenet", None, "hf:resnet18")


class BrokenHub(BaseHTTPRequestHandler):
    """Promises a file, and sends bytes that do not unpack."""

    def do_HEAD(self):
        self.send_response(200)
        headers = {"ETag": '"1"', "X-Repo-Commit": "1" * 40, "Content-Length": "4"}
        for name, value in (headers | {"Content-Encoding": "gzip"}).items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"junk")


def test_a_download_that_breaks_is_an_infrastructure_fault(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), BrokenHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{hub.server_port}"
        done = subprocess.run(
            [FARM, "export", "lenet", "out.json", "--weights", "hf:owner/name"],
            # Without the user's token and proxy.
            env={"PATH": os.defpath, "HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        hub.shutdown()
    assert done.returncode == 3
    assert done.stderr.splitlines()[-1].startswith("farm: cannot download hf:owner/name: ")


RECIPE = json.dumps({"pretrained_cfg": {"mean": [0.5] * 3, "std": [0.25] * 3}}).encode()
# The client waits for half a minute between its attempts, which is no part of what is tested.
LOAD = """
import sys, time
time.sleep = lambda seconds: None
from farm.errors import FarmError
from farm.models import load_model
try:
    model = load_model("vgg-tiny", weights="hf:owner/name")
    print(len(model.values), model.preprocessing.mean[0])
except FarmError as error:
    print(type(error).__name__, error)
"""


@pytest.fixture
def load_from_hub(tmp_path):
    """Takes a repository's files, each as its bytes or as the status that asking for it gives."""
    files = {}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            found = files.get(self.path.rpartition("/")[2], 404)
            body = found if isinstance(found, bytes) else b""
            self.send_response(200 if body else found)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            if found == 404:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    def load(repository, **variables):
        files.clear()
        files.update(repository)
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": tmp_path}
        command = [sys.executable, "-c", LOAD]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield load
        hub.shutdown()


def test_only_a_configuration_that_does_not_exist_gives_default_preprocessing(load_from_hub):
    weights = {"model.safetensors": save(TORCHVISION)}
    assert load_from_hub(weights | {"config.json": 503}).startswith(
        "InfrastructureError cannot download hf:owner/name: config.json: status 503; "
    )
    assert "not give out its config.json" in load_from_hub(weights | {"config.json": 403})
    assert load_from_hub({}, HF_HUB_OFFLINE="1").startswith("InfrastructureError")
    assert load_from_hub(weights) == "32 0.485"
    assert load_from_hub({}, HF_HUB_OFFLINE="1") == "32 0.485"


def test_a_sharded_repository_is_read_whole(load_from_hub):
    homes = {name: f"model-{at % 2}.safetensors" for at, name in enumerate(TORCHVISION)}
    shards = {
        shard: save({name: a for name, a in TORCHVISION.items() if homes[name] == shard})
        for shard in homes.values()
    }
    index = {"model.safetensors.index.json": json.dumps({"weight_map": homes}).encode()}
    assert "the hub has neither model.safetensors nor" in load_from_hub(shards)
    assert "lacks the shard 'model-0.safetensors'" in load_from_hub(index)
    assert load_from_hub(shards | index | {"config.json": RECIPE}) == "32 0.5"


def test_a_damaged_configuration_is_named_when_a_picture_needs_it(tmp_path):
    from PIL import Image

    save_file(TORCHVISION, weights := tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_bytes(RECIPE[:-9])
    Image.new("RGB", (40, 40)).save(picture := tmp_path / "a.png")
    assert load_model("vgg-tiny", None, str(weights)).notices == ()
    notices = load_model("vgg-tiny", str(picture), str(weights)).notices
    assert "config.json gives no timm preprocessing" in notices[-1]
