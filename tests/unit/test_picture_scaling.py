"""How a picture is cut and scaled, by the options and by a model's metadata; and huge pictures."""

import io
import struct
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image, ImageOps
from support.tflite_builder import given, model_table, op, pack

from tflgpu.dialects import Port
from tflgpu.errors import TflgpuError
from tflgpu.runtime.programs.program import Tensor
from tflgpu.tools import gpu_opt, gpu_run
from tflgpu.tools.files import pictures
from tflgpu.tools.files.input_files import InputReader
from tflgpu.tools.files.pictures import PictureShape, read_pixels
from tflgpu.tools.files.scaling import PictureOptions

ORANGE = (255, 102, 0)


def metadata(mean, std, label_type=2):
    """By the slots of TFLite Support's metadata_schema.fbs."""
    builder = flatbuffers.Builder()

    def table(offsets, byte=None):
        builder.StartObject(8)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        if byte:
            builder.PrependUint8Slot(*byte, 0)
        return builder.EndObject()

    def only(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    options = table(dict(enumerate(builder.CreateNumpyVector(np.float32(x)) for x in (mean, std))))
    image = table({4: only(table({1: options}, byte=(0, 1)))})
    scores = table({6: only(table({0: builder.CreateString("names.txt")}, byte=(2, label_type)))})
    builder.Finish(table({3: only(table({2: only(image), 3: only(scores)}))}), b"M001")
    return bytes(builder.Output())


def write_model(path, content, names="red\ngreen\nblue\n"):
    """It gives the mean of each channel."""
    table = model_table(op("MEAN", given(np.zeros((1, 4, 4, 3), np.float32)), [1, 2]))
    table.metadata = [schema.MetadataT(name="TFLITE_METADATA", buffer=len(table.buffers))]
    table.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
    path.write_bytes(pack(table))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("names.txt" if names else "other.txt", names)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (9, 7), ORANGE).save("x.png")
    write_model(tmp_path / "m.tflite", metadata([5, 2, -300], [100]))

    def run_line(line, status=0):
        found = gpu_run.main(f"{line} --input x.png --output y.npy".split())
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run_line


@pytest.mark.parametrize("passes", [None, "--optimize", "--compile=target=cpu"])
def test_the_metadata_scales_the_picture_and_names_the_classes(run, passes):
    if passes:
        assert gpu_opt.main([passes, "m.tflite", "-o", "m.mlir"]) == 0
    printed = run("m.mlir" if passes else "m.tflite")
    np.testing.assert_allclose(np.load("y.npy"), [[2.5, 1, 3]], rtol=1e-6)
    assert "less the mean 5,2,-300, divided by 100 (from the model's metadata)" in printed
    assert "3.0000  blue (2)\n     2.5000  red (0)" in printed


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--input-range -1,1", [1, -0.2, -1]),
        ("--mean 0.5,0.4,0.25 --std 0.25,0.1,0.5", [2, 0, -0.5]),
        ("--mean 127.5 --std 127.5", [1, -0.2, -1]),
        ("--std 255", [1, 0.4, 0]),
        ("--input-range 0,10 --mean -2,0,2", [12, 4, -2]),
    ],
)
def test_options_go_before_the_metadata(run, options, expected):
    assert "(as asked)" in run(f"m.tflite {options}")
    np.testing.assert_allclose(np.load("y.npy"), [expected], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--mean 1,2", "the mean has 2 values"),
        ("--std 1,0,1", "a deviation is above 0"),
        ("--mean nan", "expected a number"),
        ("--center-crop 224", "at most 1"),
    ],
)
def test_bad_options_fail_before_the_compiling(run, options, message):
    printed = run(f"m.tflite {options}", status=1)
    assert message in printed and "device:" not in printed


@pytest.mark.parametrize("content", [b"\0\1\xff", metadata([0], [0]), metadata([0], [1])[:40]])
def test_damaged_metadata_is_not_guessed_at(run, tmp_path, content):
    write_model(tmp_path / "m.tflite", content)
    assert "Give --input-range" in run("m.tflite", status=1)
    run("m.tflite --input-range 0,1")


def test_a_detector_s_class_numbers_get_names(run, tmp_path):
    write_model(tmp_path / "m.tflite", metadata([55, 102, -700], [100], label_type=3))
    assert "blue (2), red (0), ? (7)" in run("m.tflite")


def test_missing_labels_cost_only_a_note(run, tmp_path):
    write_model(tmp_path / "m.tflite", metadata([0], [1]), names="")
    assert "own labels are left out: its file 'names.txt' is missing" in run("m.tflite")


def test_planar_and_quantised_inputs_are_scaled_by_channel(tmp_path):
    Image.new("RGB", (9, 7), ORANGE).save(path := tmp_path / "x.png")
    tensor = Tensor((1, 3, 5, 5), "int8", Port("x", 0, 0.1, 1), 0)
    options = PictureOptions(mean=(0.5, 0.4, 0.25), std=(0.25, 0.1, 0.5))
    (found,) = InputReader([tensor], options).read([path])
    assert (found[0].T == [21, 1, -4]).all()


@pytest.mark.parametrize(
    ("share", "rows", "columns"), [(1, (0, 8), (4, 20)), (0.5, (2, 6), (8, 16))]
)
def test_a_crop_keeps_the_centre(tmp_path, share, rows, columns):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 24, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "x.png")
    expected = pixels[slice(*rows), slice(*columns)]
    found = read_pixels(tmp_path / "x.png", PictureShape(*expected.shape), share)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "mode"), [("jpg", "RGB"), ("png", "P"), ("tif", "RGBA")])
def test_a_large_picture_is_reduced_on_the_way(tmp_path, monkeypatch, suffix, mode, orientation):
    monkeypatch.setattr(pictures, "_SHORTEST_REDUCED_SIDE", 100)
    corners = np.random.default_rng(0).integers(0, 256, (2, 2, 3), np.uint8)
    picture = Image.fromarray(corners).resize((501, 403), Image.Resampling.BILINEAR).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture.save(path := tmp_path / f"x.{suffix}", exif=exif)
    picture.info["exif"] = exif.tobytes()
    whole = ImageOps.exif_transpose(picture).convert("RGB")
    expected = np.asarray(whole.resize((6, 5), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(read_pixels(path, PictureShape(5, 6, 3)), expected, atol=3)


@pytest.mark.filterwarnings("error")
def test_a_phone_s_largest_photo_is_read(tmp_path):
    """The header claims the size, and the decoder fills in the rest."""
    Image.new("L", (16, 8), 128).save(saved := io.BytesIO(), "JPEG")
    size = struct.pack(">HH", 12240, 16320)
    (path := tmp_path / "x.jpg").write_bytes(saved.getvalue().replace(b"\0\x08\0\x10", size))
    assert Image.open(io.BytesIO(path.read_bytes())).size == (16320, 12240)
    assert (read_pixels(path, PictureShape(4, 4, 3)) == 128).all()


def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    (path := tmp_path / "x.pgm").write_bytes(b"P5 20000 20000 255 ")
    with pytest.raises(TflgpuError, match="above the limit of 268,435,456 pixels"):
        read_pixels(path, PictureShape(4, 4, 3))
