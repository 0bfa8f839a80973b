"""`fewvote export`."""

import pytest

from tests.helpers.commands import run
from tests.helpers.hand_built import HAND_BUILT, stump

pytestmark = pytest.mark.usefixtures("empty_folder")


def test_command_writes_what_the_methods_do(tmp_path):
    small = HAND_BUILT["int8"]()
    small.save("m.fewvote")
    small.to_c("expected.h", "m")
    small.to_onnx("expected.onnx")
    for arguments in (["m.h"], ["m.onnx"], ["named.h", "--name", "m"]):
        run(["export", "m.fewvote", *arguments])
        out = tmp_path / arguments[0]
        assert out.read_bytes() == out.with_stem("expected").read_bytes()


def test_command_passes_on_the_kind_of_inputs(tmp_path):
    stump().save("m.fewvote")
    stump().to_onnx("expected.onnx", inputs="columns")
    run("export m.fewvote m.onnx --inputs columns")
    assert (tmp_path / "m.onnx").read_bytes() == (tmp_path / "expected.onnx").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("m.fewvote m.txt", ".onnx"),
        ("m.fewvote m.onnx --name m", "--name"),
        ("m.fewvote m.h --inputs columns", "--inputs is for .onnx files"),
        ("m.fewvote m.onnx --inputs rows", "'matrix' or 'columns', not 'rows'"),
        ("m.fewvote nowhere/m.h", "folder"),
        ("absent.fewvote m.h", "absent.fewvote"),
        ("m.pkl m.h", "fewvote shrink"),
    ],
)
def test_command_explains_bad_input(arguments, message, tmp_path):
    stump().save("m.fewvote")
    result = run(f"export {arguments}", exit_code=2)
    assert message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.fewvote"]
