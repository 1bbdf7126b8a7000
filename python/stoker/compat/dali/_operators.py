"""What each operator does to a value. Keyword parameters are the arguments that it takes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import stoker
from stoker.compat.dali import types
from stoker.compat.dali._arguments import Refusal
from stoker.compat.dali._values import Coin, Encoded, Numbers, OneHot, Picture

_AREA = (0.08, 1.0)
_RATIO = (3 / 4, 4 / 3)


def _pair(value: Any) -> tuple[Any, Any]:
    first, second = np.broadcast_to(value, 2).tolist()
    return first, second


def _size(value: Any) -> tuple[int, int]:
    height, width = _pair(value)
    return int(height + 0.5), int(width + 0.5)  # Python would round a half to even.


def _color(name: str, value: Any) -> str:
    if value not in (types.RGB, types.GRAY):
        raise Refusal(f"{name}={value}")
    return str(value.value)


def _is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def decode(
    data: Encoded,
    *,
    device: str = "cpu",
    output_type: Any = types.RGB,
    adjust_orientation: bool = True,
    dtype: Any = types.UINT8,
) -> Picture:
    if dtype is not types.UINT8:
        raise Refusal(f"dtype={dtype}")
    decoder = "host" if device == "cpu" else "auto"
    return Picture(data.name, _color("output_type", output_type), adjust_orientation, decoder)


def _random_crop(area: Any, ratio: Any) -> stoker.RandomResizedCrop:
    return stoker.RandomResizedCrop(_pair(area), _pair(ratio))


def decode_random_crop(
    data: Encoded,
    *,
    device: str = "cpu",
    output_type: Any = types.RGB,
    adjust_orientation: bool = True,
    random_area: Any = _AREA,
    random_aspect_ratio: Any = _RATIO,
) -> Picture:
    whole = decode(
        data, device=device, output_type=output_type, adjust_orientation=adjust_orientation
    )
    return replace(whole, crop=_random_crop(random_area, random_aspect_ratio))


def convert_color(image: Picture, *, image_type: Any, output_type: Any) -> Picture:
    before, after = _color("image_type", image_type), _color("output_type", output_type)
    if before != image.color:
        raise Refusal(f"image_type={image_type} for images that are {image.color}")
    if (before, after) == ("gray", "rgb") or image.is_normalised:
        raise Refusal(f"output_type={output_type} for gray or normalised images")
    return replace(image, color=after)


def cast(value: Numbers | OneHot | Picture, *, dtype: Any) -> Numbers | OneHot | Picture:
    if isinstance(value, Picture) and value.is_normalised and not _is_float(dtype.value):
        raise Refusal(f"dtype={dtype} for normalised images")
    if value.dtype in ("bool", "float16") and dtype.value != value.dtype:
        raise Refusal(f"a second cast, after one to {value.dtype},")
    if isinstance(value, Numbers) and value.was_float and not _is_float(value.dtype):
        raise Refusal("a second cast, after one from a float to an integer,")
    return replace(value, dtype=dtype.value)


def resize(
    image: Picture,
    *,
    resize_x: float = 0,
    resize_y: float = 0,
    resize_shorter: float = 0,
    size: Any = None,
    mode: str = "default",
    dtype: Any = None,
) -> Any:
    if image.size or image.shorter or image.cut_to:
        raise Refusal("resizing images that have been resized or cropped already")
    height, width = (resize_y, resize_x) if size is None else _pair(size)
    if mode == "not_smaller" and height == width:
        resize_shorter, height, width = resize_shorter or height, 0, 0
    elif mode not in ("default", "stretch"):
        raise Refusal(f"mode={mode!r}")
    if resize_shorter and not (height or width or image.crop):
        image = replace(image, shorter=resize_shorter)
    elif resize_shorter:
        raise Refusal("resize_shorter with another size, or after a random crop,")
    elif height and width:
        image = replace(image, size=_size((height, width)))
    else:
        raise Refusal("leaving out one of resize_x and resize_y")
    return image if dtype is None else cast(image, dtype=dtype)


def random_resized_crop(
    image: Picture,
    *,
    size: Any,
    random_area: Any = _AREA,
    random_aspect_ratio: Any = _RATIO,
    dtype: Any = None,
) -> Any:
    if image.crop:
        raise Refusal("a second crop")
    cropped = replace(image, crop=_random_crop(random_area, random_aspect_ratio))
    return resize(cropped, size=size, dtype=dtype)


def center_crop(
    image: Picture, *, crop: Any = None, crop_h: float = 0, crop_w: float = 0
) -> Picture:
    if crop is None and not (crop_h or crop_w):
        return image
    size = _size((crop_h, crop_w) if crop is None else crop)
    if size == (image.cut_to or image.size):
        return image
    if image.cut_to:
        raise Refusal("a second crop")
    if image.size and (size[0] > image.size[0] or size[1] > image.size[1]):
        raise Refusal(f"crop={size}, which is not inside images of {image.size},")
    if image.size or not image.shorter:
        return replace(image, cut_to=size)
    if size[0] != size[1] or size[0] > image.shorter:
        raise Refusal(f"crop={size}, which is not a square inside a resize_shorter,")
    centre = stoker.CenterCrop(size[0] / image.shorter, rounding="dali")
    return replace(image, size=size, crop=centre)


def _mirror(image: Picture, name: str, choice: Any) -> Picture:
    if isinstance(choice, Coin) and not image.flip:
        return replace(image, flip=True)
    if choice:
        raise Refusal(f"{name}, other than by one fn.random.coin_flip,")
    return image


def flip(image: Picture, *, horizontal: Any = 1) -> Picture:
    return _mirror(image, "horizontal", horizontal)


def crop_mirror_normalize(
    image: Picture,
    *,
    crop: Any = None,
    crop_h: float = 0,
    crop_w: float = 0,
    mirror: Any = 0,
    mean: Any = 0.0,
    std: Any = 1.0,
    scale: float = 1.0,
    shift: float = 0.0,
    dtype: Any = types.FLOAT,
    output_layout: str = "CHW",
) -> Any:
    if output_layout not in ("CHW", "HWC", ""):
        raise Refusal(f"output_layout={output_layout!r}")
    image = _mirror(center_crop(image, crop=crop, crop_h=crop_h, crop_w=crop_w), "mirror", mirror)
    image = image.normalised(mean, std).normalised(-shift / scale, 1 / scale)
    return cast(replace(image, layout=output_layout or image.layout), dtype=dtype)


def transpose(image: Picture, *, perm: Any) -> Picture:
    layout = "".join(image.layout[axis] for axis in perm)
    if layout not in ("CHW", "HWC"):
        raise Refusal(f"perm={perm}")
    return replace(image, layout=layout)


def coin_flip(*, probability: float = 0.5, dtype: Any = None) -> Coin | int:
    if probability not in (0, 0.5):
        raise Refusal(f"probability={probability}")
    return Coin() if probability else 0


def one_hot(label: Numbers, *, num_classes: int, dtype: Any = types.FLOAT) -> OneHot:
    if label.shape not in ((), (1,), None) or label.offset % 1:
        raise Refusal(f"'{label.name}', which is not one whole number a sample,")
    return OneHot(label.name, num_classes, int(label.offset), dtype.value)


def _promoted(value: Numbers | Picture, constant: Any, divides: bool = False) -> str:
    """The result's type, for a constant that DALI takes as int32 or float32."""
    if not np.isscalar(constant):
        raise Refusal("a second operand other than a number")
    if isinstance(value, Numbers) and value.was_float and not _is_float(value.dtype):
        raise Refusal("arithmetic after a cast from a float to an integer")
    is_whole = isinstance(constant, int | np.integer)
    if _is_float(value.dtype):
        return "float32" if value.dtype == "float16" and not is_whole else value.dtype
    if divides or not is_whole:
        return "float32"
    if isinstance(value, Picture):
        raise Refusal("integer arithmetic on images")
    return np.result_type(value.dtype, np.int32).name


def add(value: Numbers | Picture, constant: Any, sign: int = 1) -> Numbers | Picture:
    dtype = _promoted(value, constant)
    if isinstance(value, Picture):
        return replace(value.normalised(-sign * constant, 1), dtype=dtype)
    return replace(value, offset=value.offset + sign * constant, dtype=dtype)


def subtract(value: Numbers | Picture, constant: Any) -> Numbers | Picture:
    return add(value, constant, -1)


def multiply(image: Picture, constant: Any) -> Picture:
    dtype = _promoted(image, constant)
    return replace(image.normalised(0, 1 / constant), dtype=dtype)


def divide(image: Picture, constant: Any) -> Picture:
    dtype = _promoted(image, constant, divides=True)
    return replace(image.normalised(0, constant), dtype=dtype)


def copy(value: Encoded | Numbers | OneHot | Picture | Coin) -> Any:
    return value


OPERATORS: Mapping[str, Callable[..., Any]] = {
    "copy": copy,
    "fn.cast": cast,
    "fn.color_space_conversion": convert_color,
    "fn.copy": copy,
    "fn.crop": center_crop,
    "fn.crop_mirror_normalize": crop_mirror_normalize,
    "fn.decoders.image": decode,
    "fn.decoders.image_random_crop": decode_random_crop,
    "fn.flip": flip,
    "fn.one_hot": one_hot,
    "fn.random.coin_flip": coin_flip,
    "fn.random_resized_crop": random_resized_crop,
    "fn.resize": resize,
    "fn.transpose": transpose,
    "the operator *": multiply,
    "the operator +": add,
    "the operator -": subtract,
    "the operator /": divide,
}
