"""What a node holds, as all the steps since the reader. Each becomes one feature."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import stoker
from stoker._features import Feature
from stoker.compat.dali._arguments import Refusal


@dataclass(frozen=True)
class Coin:
    """A fair one."""


@dataclass(frozen=True)
class Encoded:
    name: str

    def feature(self, dataset: stoker.Dataset) -> Feature:
        raise Refusal(f"the string '{self.name}', undecoded,")


@dataclass(frozen=True)
class Numbers:
    name: str
    #: Of one sample; `None` if it may vary.
    shape: tuple[int, ...] | None
    dtype: str
    fill: Any = None
    was_float: bool = False
    offset: float = 0

    def feature(self, dataset: stoker.Dataset) -> Feature:
        # The usual default of -1 must not stand in the way of a cast that every label survives.
        is_unsigned = np.dtype(self.dtype).kind in "ub"
        fill = None if is_unsigned and (self.fill or 0) + self.offset < 0 else self.fill
        options: Any = {"fill": fill, "offset": self.offset or None, "dtype": self.dtype}
        is_list = dataset.schema.get(self.name, "").startswith("list")
        if self.shape == ():
            return stoker.Column(self.name, **options)
        if self.shape == (1,) or (self.shape is None and not is_list):
            return stoker.Stack([self.name], **options)
        if self.shape is None:
            raise Refusal(f"the VarLenFeature '{self.name}', which is ragged,")
        if len(self.shape) > 1:
            raise Refusal(f"the FixedLenFeature '{self.name}', of several dimensions,")
        return stoker.Padded(self.name, self.shape[0], exact=True, **options)


@dataclass(frozen=True)
class OneHot:
    name: str
    classes: int
    offset: int
    dtype: str

    def feature(self, dataset: stoker.Dataset) -> Feature:
        return stoker.OneHot(self.name, self.classes, offset=self.offset, dtype=self.dtype)


@dataclass(frozen=True)
class Picture:
    name: str
    color: str
    exif: bool
    decoder: str
    crop: stoker.RandomResizedCrop | stoker.CenterCrop | None = None
    size: tuple[int, int] | None = None
    #: The length that the shorter side has been given, until a crop settles the size.
    shorter: float | None = None
    #: A central crop that the resize does not take in, or of images that were not resized.
    cut_to: tuple[int, int] | None = None
    flip: bool = False
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    dtype: str = "uint8"
    layout: str = "HWC"

    @property
    def is_normalised(self) -> bool:
        return any(self.mean) or set(self.std) != {1}

    @property
    def is_random(self) -> bool:
        return self.flip or isinstance(self.crop, stoker.RandomResizedCrop)

    @property
    def window(self) -> tuple[slice, ...] | None:
        """Where `cut_to` lies in a batch of `size`. DALI rounds an odd margin up."""
        if not (self.size and self.cut_to):
            return None
        starts = [
            (whole - part + 1) // 2 for whole, part in zip(self.size, self.cut_to, strict=True)
        ]
        sides = (
            slice(start, start + part) for start, part in zip(starts, self.cut_to, strict=True)
        )
        return (*[slice(None)] * (1 + self.layout.index("H")), *sides)

    def normalised(self, mean: Any, std: Any) -> "Picture":
        """After a further `(x - mean) / std`."""
        means = np.add(self.mean, np.multiply(np.ravel(mean), self.std))
        stds = np.multiply(self.std, np.ravel(std))
        return replace(self, mean=tuple(means.tolist()), std=tuple(stds.tolist()))

    def feature(self, dataset: stoker.Dataset) -> Feature:
        if self.size is None and self.shorter:
            raise Refusal("resize_shorter with no crop after it")
        if self.size is None and self.crop:
            raise Refusal("image_random_crop with no fn.resize to one size after it")
        if self.cut_to and self.size is None:
            whole = stoker.Image(self.name, exif=self.exif)
            if stoker.Loader(dataset[:1], 1, whole, world_size=1).peek().shape[1:3] != self.cut_to:
                raise Refusal("a crop with no resize before it")
        return stoker.Image(
            self.name,
            size=self.size,
            color=self.color,
            dtype=self.dtype,
            layout=self.layout,
            crop=self.crop,
            flip=self.flip,
            mean=self.mean if self.is_normalised else None,
            std=self.std if self.is_normalised else None,
            exif=self.exif,
            decoder=self.decoder,
        )


Output = Encoded | Numbers | OneHot | Picture
