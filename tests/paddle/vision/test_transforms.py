import numpy as np
import pytest
from PIL import Image

import paddle
from paddle.vision import transforms as T

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
KINDS = {"array": np.copy, "pil": Image.fromarray, "tensor": lambda x: paddle.to_tensor(x.transpose(2, 0, 1))}


def pixels_of(image):
    return image.numpy().transpose(1, 2, 0) if isinstance(image, paddle.Tensor) else np.asarray(image)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        (T.hflip, PIXELS[:, ::-1]),
        (T.CenterCrop(4), PIXELS[1:5, 2:6]),
        (T.Pad((1, 2), padding_mode="symmetric"), np.pad(PIXELS, ((2, 2), (1, 1), (0, 0)), "symmetric")),
        (T.Pad((1, 0, 0, 2), 7), np.pad(PIXELS, ((0, 2), (1, 0), (0, 0)), constant_values=7)),
        (T.Resize(12, "nearest"), PIXELS.repeat(2, 0).repeat(2, 1)),
        (lambda x: T.rotate(x, 90, expand=True), np.rot90(PIXELS)),
        (lambda x: T.affine(x, 0, (2, 0), 1, 0), np.pad(PIXELS, ((0, 0), (2, 0), (0, 0)))[:, :8]),
        (lambda x: T.perspective(x, [(0, 0), (8, 0), (8, 6), (0, 6)], [(0, 6), (8, 6), (8, 0), (0, 0)]), PIXELS[::-1]),
        (lambda x: T.adjust_hue(x, 1 / 3), PIXELS[..., [2, 0, 1]]),
        (lambda x: T.adjust_brightness(x, 1.5), np.minimum(PIXELS * 1.5, 255)),
        (T.Grayscale(3), (PIXELS @ [0.299, 0.587, 0.114])[..., None].repeat(3, 2)),
    ],
)
def test_every_kind_of_image_changes_alike(kind, change, wanted):
    image = KINDS[kind](PIXELS)
    changed = change(image)
    assert type(changed) is type(image)
    np.testing.assert_allclose(pixels_of(changed).astype(int), wanted, atol=1)


@pytest.mark.parametrize("kind", KINDS)
def test_random_transforms_keep_their_promised_size(kind):
    steps = [
        T.RandomCrop(7, pad_if_needed=True),
        T.ColorJitter(0.4, 0.4, 0.4, 0.1),
        T.RandomAffine(9, (0.1, 0.1), (0.9, 1.1), 5),
    ]
    steps += [
        T.RandomPerspective(1),
        T.RandomRotation(9),
        T.RandomErasing(1),
        T.RandomVerticalFlip(),
        T.RandomResizedCrop((4, 5)),
    ]
    assert pixels_of(T.Compose(steps)(KINDS[kind](PIXELS))).shape == (4, 5, 3)


def test_to_tensor_then_normalize():
    out = T.Compose([T.ToTensor(), T.Normalize([0.5] * 3, 0.5)])(Image.fromarray(PIXELS))
    np.testing.assert_allclose(pixels_of(out), PIXELS / 127.5 - 1, atol=1e-6)


@pytest.mark.parametrize("size", [(4, 2), (5, 9), (8, 7)])
def test_a_center_crop_larger_than_an_array_pads_it_as_pillow_does(size):
    pixels = np.arange(1, 13, dtype="uint8").reshape(3, 4)
    crop = paddle.vision.transforms.CenterCrop(size)
    np.testing.assert_array_equal(crop(pixels), crop(Image.fromarray(pixels)))


def test_normalize_reads_the_layout_in_either_case():
    out = paddle.vision.transforms.normalize(paddle.zeros([2, 1, 2]), [1, 2], 1, "chw")
    assert out.tolist() == [[[-1, -1]], [[-2, -2]]]


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA", "CMYK", "YCbCr", "I", "F"])
def test_an_image_keeps_its_mode_and_its_colours(mode):
    image = Image.fromarray(PIXELS).convert(mode)
    for changed in (T.pad(image, 1).crop((1, 1, 9, 7)), T.erase(image, 0, 0, 0, 0, 0)):
        assert changed.mode == mode
        np.testing.assert_array_equal(changed.convert("RGB"), image.convert("RGB"))


@pytest.mark.parametrize("mode", ["P", "RGBA", "CMYK", "YCbCr"])
def test_a_third_of_the_colour_wheel_turns_red_green_in_any_mode(mode):
    red = Image.new("RGBA", (2, 2), (255, 0, 0, 99))
    turned = T.adjust_hue(red if mode == "RGBA" else red.convert("RGB").convert(mode), 1 / 3)
    assert turned.mode == mode
    np.testing.assert_allclose(turned.convert("RGBA").getpixel((0, 0)), (0, 255, 0, 99 if "A" in mode else 255), atol=3)


def test_16_bit_pixels_are_numbers():
    deep = np.array([[0, 1000], [40000, 65535]], np.uint16)
    assert T.resize(deep, (2, 4)).tolist() == [[0, 250, 750, 1000], [40000, 46384, 59151, 65535]]
    assert T.adjust_brightness(deep, 1.5).tolist() == [[0, 1500], [60000, 65535]]
    for image in (deep, Image.fromarray(deep)):
        np.testing.assert_array_equal(np.asarray(T.pad(image, 1, 5)), np.pad(deep, 1, constant_values=5), strict=True)
        assert T.to_tensor(image).tolist() == [deep.tolist()]


def test_a_map_of_large_ids_keeps_them():
    ids = np.array([[2**24 + 1, 2**31 - 1]], np.int32)
    np.testing.assert_array_equal(T.resize(ids, (1, 4), "nearest"), ids.repeat(2, 1), strict=True)
