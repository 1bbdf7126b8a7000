"""Attributes of a package that import their framework only when they are used."""

from collections.abc import Callable, Collection, Mapping
from importlib import import_module
from typing import Any


def lazy_attributes(
    package: str, modules: Collection[str], classes: Mapping[str, str] | None = None
) -> Callable[[str], Any]:
    """A package's `__getattr__`. `classes` gives the module that has each of them."""

    def find(name: str) -> Any:
        if name in modules:
            return import_module(f"{package}.{name}")
        if classes and name in classes:
            return getattr(import_module(f"{package}.{classes[name]}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
