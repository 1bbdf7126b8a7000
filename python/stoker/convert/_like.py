"""Takes the names and types of columns from a Parquet file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from stoker._core import quote
from stoker._errors import DataError
from stoker.convert._messages import quote_names, quote_path, types_option
from stoker.convert._values import ColumnType


@dataclass(frozen=True)
class Template:
    """The file that `like` names."""

    path: Path
    fields: dict[str, pa.Field]

    @classmethod
    def read(cls, path: Path) -> "Template":
        with path.open("rb") as file:
            try:
                schema = pq.read_schema(file)
            except (pa.ArrowException, OSError) as error:
                cause = f"is not a whole Parquet file, which --like needs ({error})"
                raise DataError(f"{quote_path(path)} {cause}") from error
        # pandas stores an index that has no name as such a column.
        fields = [field for field in schema if not field.name.startswith("__index_level_")]
        return cls(path, {field.name: field for field in fields})

    def check_names(self, source: Path, names: Collection[str]) -> None:
        lacking = [name for name in self.fields if name not in names]
        extra = [name for name in names if name not in self.fields]
        differences = [
            f"only {quote_path(path)} has {quote_names(its_own)}"
            for path, its_own in ((self.path, lacking), (source, extra))
            if its_own
        ]
        if differences:
            raise DataError(
                f"the columns differ: {', and '.join(differences)}; pass --names if only the "
                "names differ, or else --types in place of --like"
            )

    def complete(self, given: Mapping[str, ColumnType | None]) -> dict[str, ColumnType | None]:
        return {name: kind or self._type_of(name) for name, kind in given.items()}

    def _type_of(self, name: str) -> ColumnType | None:
        """None for an empty column, which merges with any type."""
        field = self.fields.get(name)
        if field is None or pa.types.is_null(field.type):
            return None
        kind = ColumnType.of(field)
        try:
            kind.parse(pa.nulls(1, pa.string()))
        except pa.ArrowNotImplementedError:
            raise DataError(
                f"{quote_path(self.path)}: column {quote(name)} has the type "
                f"{quote(str(field.type))}, which cannot be read from text; give it another, as in "
                f"{types_option(name, 'string')}"
            ) from None
        return kind
