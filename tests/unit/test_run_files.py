"""The files that `gpu-run` reads and writes: arrays, pictures and labels. No device is needed."""

import zipfile

import numpy as np
import pytest
from PIL import Image

from tflgpu.dialects import Port
from tflgpu.errors import TflgpuError
from tflgpu.runtime.programs.program import Tensor
from tflgpu.tools.files.input_files import InputReader
from tflgpu.tools.files.labels import given_classes, read_labels
from tflgpu.tools.files.output_files import write_outputs
from tflgpu.tools.files.scaling import PictureOptions

ORANGE = (255, 102, 0)


def tensor(shape, element="float32", name="x", scale=0.0, zero_point=0):
    return Tensor(shape, element, Port(name, 0, scale, zero_point), 0)


def read_inputs(paths, tensors, span):
    return InputReader(tensors, PictureOptions(span)).read(paths)


@pytest.fixture
def read(tmp_path):
    """Saves an array or a picture, and reads it as an input."""

    def through_file(content, wanted, span=None, **options):
        if isinstance(content, Image.Image):
            content.save(path := tmp_path / "my photo.PNG", **options)
        else:
            np.save(path := tmp_path / "x.npy", content)
        (found,) = read_inputs([path], [wanted], span)
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        return found

    return through_file


@pytest.mark.parametrize(
    ("wanted", "span", "pixel"),
    [
        (tensor((1, 5, 7, 3)), None, [1, 0.4, 0]),
        (tensor((2, 5, 7, 3)), (-1, 1), [1, -0.2, -1]),
        (tensor((5, 7, 4)), (0, 255), [255, 102, 0, 255]),
        (tensor((1, 5, 7, 1)), (0, 255), [136]),
        (tensor((1, 5, 7, 3), "int32"), None, [255, 102, 0]),
        (tensor((1, 5, 7, 3), "uint8", scale=1 / 128, zero_point=128), None, [255, 102, 0]),
        (tensor((1, 5, 7, 3), "int8", scale=0.5), None, [127, -26, -128]),
        (tensor((1, 5, 7, 3), "int8", scale=0.02, zero_point=3), (-1, 1), [53, -7, -47]),
        (tensor((1, 5, 7, 3), "int16", scale=1e-4), None, [10000, 4000, 0]),
    ],
)
def test_pictures_are_resized_and_scaled(read, wanted, span, pixel):
    found = read(Image.new("RGB", (20, 11), ORANGE), wanted, span)
    np.testing.assert_allclose(found, np.broadcast_to(pixel, wanted.shape), atol=1e-6)


@pytest.mark.parametrize(
    ("picture", "pixel"),
    [
        (Image.new("L", (9, 9), 77), (77, 77, 77)),
        (Image.new("RGB", (9, 9), ORANGE).quantize(), ORANGE),
        (Image.new("RGBA", (9, 9), (*ORANGE, 255)), ORANGE),
        (Image.fromarray(np.full((9, 9), 77 * 257, np.uint16)), (77, 77, 77)),
    ],
)
def test_other_modes_become_rgb(read, picture, pixel):
    assert (read(picture, tensor((1, 4, 4, 3), "uint8")) == pixel).all()


def test_exif_rotation_is_respected(read):
    upright = np.arange(2 * 5 * 3, dtype=np.uint8).reshape(2, 5, 3)
    exif = Image.Exif()
    exif[0x0112] = 6
    found = read(Image.fromarray(np.rot90(upright)), tensor((1, 2, 5, 3), "uint8"), exif=exif)
    np.testing.assert_array_equal(found[0], upright)


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 0, 1)])
def test_a_picture_survives_the_way_in_and_out(read, tmp_path, axes):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
    wanted = tensor((1, *pixels.transpose(axes).shape))
    found = read(Image.fromarray(pixels), wanted)
    np.testing.assert_allclose(found[0], pixels.transpose(axes) / 255, atol=1e-6)
    write_outputs(tmp_path / "y.png", [np.zeros(3), found], [tensor((3,)), wanted], None)
    np.testing.assert_array_equal(Image.open(tmp_path / "y.png"), pixels)


def test_class_scores_become_a_map(tmp_path):
    scores = np.random.default_rng(0).random((1, 6, 5, 21), np.float32)
    write_outputs(tmp_path / "y.png", [scores], [tensor(scores.shape)], None)
    np.testing.assert_array_equal(Image.open(tmp_path / "y.png"), scores[0].argmax(2))


@pytest.mark.parametrize(
    ("span", "levels"), [(None, [[0, 51], [102, 255]]), ((0, 1), [[0, 0], [255, 255]])]
)
def test_a_png_spans_the_range_or_else_all_values(tmp_path, span, levels):
    values = np.array([[-1, 0], [1, 4]], np.float32)
    write_outputs(tmp_path / "y.png", [values], [tensor((2, 2))], span)
    np.testing.assert_array_equal(Image.open(tmp_path / "y.png"), levels)


@pytest.mark.filterwarnings("ignore:.*saturate")
def test_arrays_are_converted_where_nothing_is_lost(read):
    assert read(np.array([0.5, 2.0]), tensor((1, 2))).tolist() == [[0.5, 2]]
    assert read(np.array([3, -4]), tensor((2,), "int32")).tolist() == [3, -4]
    quantized = tensor((3,), "uint8", scale=0.5, zero_point=10)
    assert read(np.array([-1, 1.2, 999]), quantized).tolist() == [8, 12, 255]
    assert read(np.array([1, 2, 3], np.uint8), quantized).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "wanted", "message"),
    [
        (np.zeros((3, 2)), tensor((2, 3)), r"float64 \[3, 2\], but the input is 'x' float32"),
        (np.array([300]), tensor((1,), "uint8"), "can't hold its values"),
        (np.array([1.5]), tensor((1,), "int32"), "can't hold its values"),
        (np.array([1e60]), tensor((1,)), "can't hold its values"),
        (np.array(["a"]), tensor((1,)), "holds <U1"),
        (np.array([None]), tensor((1,)), "no NumPy file of plain numbers"),
        (Image.new("L", (4, 4)), tensor((1, 640)), "can't take a picture"),
    ],
)
def test_misfits_are_refused(read, content, wanted, message):
    with pytest.raises(TflgpuError, match=message):
        read(content, wanted)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.jpg"])
@pytest.mark.parametrize("content", [b"", b"PK\3\4 cut short", b"\x93NUMPY\1\0\x08\0{'descr'"])
def test_damaged_files_are_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TflgpuError, match=name):
        read_inputs([tmp_path / name], [tensor((1, 4, 4, 3))], None)


def test_a_npz_is_matched_by_name_or_else_in_order(tmp_path):
    path, wanted = tmp_path / "x.npz", [tensor((), name="a"), tensor((), name="b")]
    np.savez(path, b=2, a=1)
    assert read_inputs([path], wanted, None) == [1, 2]
    np.savez(path, 3, 4)
    assert read_inputs([path], wanted, None) == [3, 4]
    np.savez(path, b=2, typo=1)
    with pytest.raises(TflgpuError, match=r"holds \['b', 'typo'\]"):
        read_inputs([path], wanted, None)


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        (["file", "a/b:0"], ["file", "a/b:0"]),
        (["a", "a"], ["output_0", "output_1"]),
        (["a", "../b"], ["output_0", "output_1"]),
        (["/a", "b"], ["output_0", "output_1"]),
    ],
)
def test_names_in_a_npz_stay_text(tmp_path, names, keys):
    path, arrays = tmp_path / "y.npz", [np.float32(1), np.float32(2)]
    write_outputs(path, arrays, [tensor((), name=name) for name in names], None)
    assert dict(np.load(path)) == dict(zip(keys, arrays, strict=True))
    assert zipfile.ZipFile(path).namelist() == [f"{key}.npy" for key in keys]


@pytest.mark.parametrize("text", ["café\ndog\nowl", "\ufeffcafé \r\ndog\r\nowl\r\n\r\n"])
def test_labels_get_dequantized_scores(tmp_path, text):
    (path := tmp_path / "labels.txt").write_bytes(text.encode())
    scores, wanted = np.array([[0, -128, 64]], np.int8), tensor((1, 3), "int8", "y", 1 / 256, -128)
    lines = [line.split() for line in given_classes(read_labels(path), [wanted]).lines([scores])]
    assert lines[1:] == [
        ["0.7500", "owl", "(2)"],
        ["0.5000", "café", "(0)"],
        ["0.0000", "dog", "(1)"],
    ]


def test_labels_that_would_be_off_by_one_are_refused():
    with pytest.raises(TflgpuError, match=r"2 labels.*background"):
        given_classes(["cat", "dog"], [tensor((1, 3))])


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "I;16"])
@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
def test_a_drawing_stands_out_from_a_transparent_background(read, mode, ink, paper):
    is_drawn, options = np.eye(4, dtype=bool), {}
    picture = Image.fromarray(np.uint8(np.dstack([np.full((4, 4), ink), 255 * is_drawn])))
    if mode == "P":
        picture, options = Image.fromarray(np.uint8(is_drawn)), {"transparency": 0}
        picture.putpalette([ink] * 6)
    elif mode == "I;16":
        picture = Image.fromarray(np.uint16(np.where(is_drawn, ink * 257, ink * 257 ^ 1)))
        options = {"transparency": ink * 257 ^ 1}
    with pytest.warns(UserWarning, match="transparent parts"):
        found = read(picture.convert(mode), tensor((1, 4, 4, 1), "uint8"), **options)
    assert found.squeeze().tolist() == np.where(is_drawn, ink, paper).tolist()


def test_an_input_with_four_channels_keeps_the_transparency(read):
    found = read(Image.new("RGBA", (4, 4), (0, 0, 0, 51)), tensor((4, 4, 4), "uint8"))
    assert (found == (0, 0, 0, 51)).all()


@pytest.mark.filterwarnings("error")
def test_saturating_a_quantised_input_gets_a_note(read):
    wanted = tensor((2, 2), "int8", scale=1 / 128)
    assert read(np.float32([[-1, 1], [0, 0.5]]), wanted).tolist() == [[-128, 127], [0, 64]]
    with pytest.warns(UserWarning, match=r"3 of the 4 values .* holds -1 to 0\.9922"):
        read(np.float64([[255, -1e308], [np.nan, 0]]), wanted)
    with pytest.warns(UserWarning, match="4 of the 4 values"):
        read(Image.new("L", (2, 2), 200), wanted, (0, 255))
