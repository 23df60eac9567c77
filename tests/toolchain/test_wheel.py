import subprocess
import sys
import zipfile

from hatchling.builders.wheel import WheelBuilder

from farm.toolchain.image import image_tag
from tests.support import ROOT


def test_the_wheel_carries_the_images_inputs_and_the_front_ends(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    program = "from farm.toolchain.image import *; print(image_tag(), resource_folder('images'))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path / "site")
    assert printed.decode() == f"{image_tag()} {tmp_path}/site/farm/_resources/images\n"
    shipped = {path.name for path in (tmp_path / "site/farm/_resources/front_ends").glob("*.py")}
    assert shipped == {"example.py", "linalg_loops.py", "through_circt.py"}
