import io
import json
import zipfile

import numpy as np
import pytest
from onnx import numpy_helper
from PIL import Image

from farm.models import load_model
from tests.models.helpers import noise, refusal

PROGRAM = """fn (%x: Tensor[(2, 3), int8], %w: Tensor[(4, 3), int8], %spare: int8) {
    let %y = nn.dense(%x, %w); %y
}"""
X = np.arange(6).reshape(2, 3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.relay").write_text(PROGRAM)
    return tmp_path


def fud(**arrays):
    number = {"numeric_type": "bitnum", "is_signed": True, "width": 32}
    return json.dumps({name: {"data": a.tolist(), "format": number} for name, a in arrays.items()})


def test_every_format_gives_the_same_values(folder):
    np.savez("a.npz", x=X, spare=0)
    (folder / "a.npz").rename("A.NPZ")
    np.save("a.npy", np.asfortranarray(X.astype(">f8")))
    (folder / "a.pb").write_bytes(numpy_helper.from_array(X, "other name").SerializeToString())
    (folder / "a.data").write_text(fud(x=X, y=np.zeros(1, int)), "utf-8-sig")
    (folder / "flat.json").write_text(fud(x=X.ravel()))
    for name in ("A.NPZ", "a.npy", "a.pb", "a.data", "flat.json"):
        model = load_model("m.relay", name)
        assert (model.values["x"].tolist(), model.values["x"].dtype) == (X.tolist(), np.int8)
        assert {key: str(path) for key, path in model.files.items()} == {"x": name}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X.T}, "'x' has shape [3, 2]; the model needs [2, 3]"),
        ({"x": X.ravel()}, "'x' has shape [6]; the model needs [2, 3]"),
        ({"x": np.where(X == 4, np.nan, X)}, "'x' at [1, 1] is NaN; give finite numbers only"),
        ({"x": X / 2}, "'x' at [0, 1] is 0.5, not an integer; the model needs int8"),
        ({"x": X * 30}, "'x' at [1, 2] is 150, outside int8; give -128 to 127"),
        ({"xx": X}, "the model has no tensor 'xx'; did you mean 'x'? It takes 'x', 'w'"),
        ({"y": X}, "'y' is computed by the model; give only inputs and weights"),
        ({}, "it names no source of the model; give 'x', 'w'"),
        ({"x": X.astype(object)}, "'x': it holds object, not real numbers; save a numeric array"),
    ],
)
def test_bad_data_is_named_with_its_file_and_place(arrays, message):
    np.savez("bad.npz", **arrays)
    assert refusal("m.relay", "bad.npz") == f"bad.npz: {message}"


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.pb", "a.json", "a.png", "a.safetensors"])
def test_truncated_empty_and_missing_files_are_refused(folder, name):
    from safetensors.numpy import save_file

    np.savez("a.npz", x=X)
    np.save("a.npy", X)
    save_file({"x": X}, "a.safetensors")
    (folder / "a.pb").write_bytes(numpy_helper.from_array(X).SerializeToString())
    (folder / "a.json").write_text(fud(x=X))
    Image.effect_noise((32, 32), 50).save("a.png")
    content = (folder / name).read_bytes()
    for length in (len(content) * 3 // 4, 20):
        (folder / name).write_bytes(content[:length])
        assert refusal("m.relay", name).startswith(f"{name}: ")
    (folder / name).write_bytes(b"")
    assert refusal("m.relay", name) == f"{name} is empty; save or download it again"
    assert refusal("m.relay", f"no/{name}").startswith(f"cannot read no/{name}: no such file")


def test_a_false_header_allocates_nothing():
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    assert "the limit is 268,435,456 elements" in refusal("m.relay", "huge.npz")


def test_a_lone_array_needs_a_model_with_one_input(folder):
    (folder / "two.relay").write_text("fn (%a: int8, %b: int8) { add(%a, %b) }")
    np.save("a.npy", 1)
    assert "the model's inputs are 'a', 'b'" in refusal("two.relay", "a.npy")


def test_the_input_sets_a_zoo_models_batch():
    for shape, batch in [((3, 1, 28, 28), 3), ((28, 28), 1)]:
        np.save("digits.npy", noise(*shape))
        model = load_model("lenet", "digits.npy")
        assert model.graph.tensors["softmax"].shape == (batch, 10)
        assert model.values["input"].shape == (batch, 1, 28, 28)


def test_values_finer_than_float32_are_kept():
    np.save("fine.npy", np.full((1, 784), 30000 + 2.0**-16))
    assert load_model("mlp", "fine.npy").values["input"][0, 0] == 30000 + 2.0**-16


def test_a_colour_image_is_cropped_and_normalized_as_torchvision_does():
    picture = Image.merge("RGB", [Image.effect_noise((400, 300), 60) for _ in range(3)])
    picture.save("photo.PNG")
    resized = picture.resize((341, 256), Image.Resampling.BILINEAR).crop((58, 16, 282, 240))
    expected = (np.asarray(resized) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    values = load_model("squeezenet", "photo.PNG").values["input"]
    np.testing.assert_allclose(values[0], expected.transpose(2, 0, 1), atol=1.1 / 255 / 0.224)


@pytest.mark.parametrize("name", ["deep.png", "deep.pgm", "deep.tif"])
def test_a_grey_model_takes_an_image_from_0_to_1(name):
    Image.fromarray(np.full((50, 40), 0x3333, np.uint16)).save(name)
    np.testing.assert_allclose(load_model("lenet", name).values["input"], 0.2, rtol=1e-6)
    assert "no image of 1 or 3 channels" in refusal("mlp", name)


@pytest.mark.parametrize("mode", ["F", "I", "LAB"])
def test_an_image_of_unknown_range_is_refused_not_read_as_black(mode):
    Image.new(mode, (8, 8), 1).save("odd.tif")
    assert "its pixels are not grey or colour of up to 16 bits" in refusal("lenet", "odd.tif")


def test_fud_data_past_any_float_is_refused(folder):
    number = {"numeric_type": "bitnum", "is_signed": True, "width": 2000}
    (folder / "wide.json").write_text(json.dumps({"x": {"data": [2**1500], "format": number}}))
    assert "'x' is outside float32" in refusal("m.relay", "wide.json")


def test_weights_that_change_nothing_earn_a_notice():
    np.savez("w.npz", w=np.ones((4, 3)), spare=1)
    assert load_model("m.relay", weights="w.npz").notices == (
        "ignored in w.npz, as unused or folded into constants: 'spare'",
    )
