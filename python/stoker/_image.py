"""The feature that decodes images, and its crops."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from stoker import _arguments, _core
from stoker._features import Feature


def _reals(name: str, values: Any) -> list[float]:
    items = values if _arguments.is_sequence(values) else [values]
    return [_arguments.real(name, item) for item in items]


def _pair(name: str, values: Any) -> tuple[Any, Any]:
    items = tuple(values) if _arguments.is_sequence(values) else ()
    if len(items) != 2:
        raise TypeError(f"{name} must be a pair of numbers, not {values!r}")
    return items


@dataclass(frozen=True)
class CenterCrop:
    """Resizes the shorter side to `size / fraction`, and takes the centre.

    Attributes:
        rounding: `"torchvision"` or `"dali"`, whose crops differ by up to a pixel.
    """

    fraction: float = 0.875
    _: KW_ONLY
    rounding: str = "torchvision"

    def __post_init__(self) -> None:
        self._native()

    def _native(self) -> _core.CenterCrop:
        rounding = _arguments.choice("rounding", self.rounding, _core.CropRounding)
        return _core.CenterCrop(_arguments.real("fraction", self.fraction), rounding)


@dataclass(frozen=True)
class RandomResizedCrop:
    """Resizes a random box of the image, chosen as torchvision does.

    Attributes:
        scale: The least and greatest share of the image's area.
        ratio: The least and greatest ratio of the box's width to its height.
    """

    scale: Sequence[float] = (0.08, 1)
    ratio: Sequence[float] = (3 / 4, 4 / 3)

    def __post_init__(self) -> None:
        for field in ("scale", "ratio"):
            object.__setattr__(self, field, _pair(field, getattr(self, field)))
        self._native()

    def _native(self) -> _core.RandomResizedCrop:
        return _core.RandomResizedCrop(_reals("scale", self.scale), _reals("ratio", self.ratio))


@dataclass(frozen=True)
class Image(Feature):
    """A column of JPEG and PNG files, as shape `(B, H, W, C)` or `(B, C, H, W)`.

    Attributes:
        size: `(height, width)`, or one number for a square. Resizing is antialiased and bilinear.
            Without it, all images must be of one size.
        color: `"rgb"` or `"gray"`.
        layout: `"HWC"` or `"CHW"`.
        crop: `None` to resize the whole image, a `CenterCrop` or a `RandomResizedCrop`.
        flip: Mirrors half the rows. Like the crop, it is a function of seed, epoch and row.
        mean: With `std`, takes `(x - mean) / std` on the scale of 0 to 255. One value, or one for
            each channel. They need a float `dtype`.
        exif: Turns each image upright, as its EXIF orientation says.
        decoder: What decodes JPEGs for a GPU: `"hardware"` for its JPEG engines, `"cuda"` for its
            cores, `"host"` for the CPU, or `"auto"`, which prefers the cores.
    """

    name: str
    _: KW_ONLY
    size: Sequence[int] | int | None = None
    color: str = "rgb"
    dtype: Any = "uint8"
    layout: str = "HWC"
    crop: CenterCrop | RandomResizedCrop | None = None
    flip: bool = False
    mean: float | Iterable[float] | None = None
    std: float | Iterable[float] | None = None
    exif: bool = False
    decoder: str = "auto"

    def __post_init__(self) -> None:
        self._freeze("size", "mean", "std")
        super().__post_init__()

    def _size(self) -> tuple[int, int] | None:
        if self.size is None:
            return None
        sides = self.size if isinstance(self.size, tuple) else (self.size, self.size)
        height, width = (_arguments.integer("size", n, 1, 2**31) for n in _pair("size", sides))
        return height, width

    def _native(self) -> _core.Image:
        if not isinstance(self.crop, CenterCrop | RandomResizedCrop | None):
            raise TypeError(
                f"crop must be None, CenterCrop() or RandomResizedCrop(), not {self.crop!r}"
            )
        return _core.Image(
            name=_arguments.column_name(self.name),
            size=self._size(),
            color=_arguments.choice("color", self.color, _core.Color),
            dtype=_arguments.dtype_name(self.dtype),
            layout=_arguments.choice("layout", self.layout, _core.ImageLayout),
            crop=None if self.crop is None else self.crop._native(),
            flip=_arguments.flag("flip", self.flip),
            mean=[] if self.mean is None else _reals("mean", self.mean),
            std=[] if self.std is None else _reals("std", self.std),
            exif=_arguments.flag("exif", self.exif),
            decoder=_arguments.choice("decoder", self.decoder, _core.Decoder),
        )
