import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from farm.toolchain.image import image_tag
from tests.support import ROOT


@pytest.fixture
def site(tmp_path):
    """A folder with the wheel's contents, which a Python started there imports."""
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    return tmp_path / "site"


def test_the_wheel_carries_the_images_inputs_and_the_front_ends(site):
    program = "from farm.toolchain.image import *; print(image_tag(), resource_folder('images'))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=site)
    assert printed.decode() == f"{image_tag()} {site}/farm/_resources/images\n"
    shipped = {path.name for path in (site / "farm/_resources/front_ends").glob("*.py")}
    assert shipped == {"example.py", "linalg_loops.py", "through_circt.py"}


@pytest.mark.full
def test_the_wheel_installs_litert_at_the_first_tflite_file(site, tmp_path):
    program = (
        "import sys, farm.models as m; print(m.__file__, m.load_model(sys.argv[1]).graph.inputs)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program, ROOT / "tests/quantized/tflite_samples/cnn-int8.tflite"],
        cwd=site,
        env=os.environ | {"FARM_TOOLS": str(tmp_path / "new tools")},
        text=True,
    )
    assert printed == f"{site}/farm/models/__init__.py ('serving_default_image:0',)\n"
    assert list((tmp_path / "new tools").glob("litert-*/lib/*/site-packages/ai_edge_litert"))
