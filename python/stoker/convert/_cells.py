"""The values of many columns as one array, since a call to Arrow costs more than a short column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


@dataclass(frozen=True)
class Cells:
    """Values, column after column, and the column and row that each came from."""

    values: pa.Array
    columns: NDArray[np.int32]
    rows: NDArray[np.int32]

    @classmethod
    def join(cls, columns: Sequence[pa.Array]) -> "Cells":
        column, row = np.indices((len(columns), len(columns[0])), np.int32).reshape(2, -1)
        return cls(pa.concat_arrays(columns), column, row)

    def __len__(self) -> int:
        return len(self.values)

    def _keep(self, mask: NDArray[np.bool_]) -> "Cells":
        if mask.all():
            return self
        return Cells(self.values.filter(mask), self.columns[mask], self.rows[mask])

    def where(self, condition: pa.Array) -> "Cells":
        return self._keep(condition.to_numpy(zero_copy_only=False))

    def unless(self, condition: pa.Array) -> "Cells":
        return self.where(pc.invert(condition))

    def having(self, pattern: str) -> "Cells":
        return self.where(pc.match_substring_regex(self.values, pattern))

    def of(self, columns: Iterable[int]) -> "Cells":
        return self._keep(np.isin(self.columns, list(columns)))

    def _starts(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(self.columns, prepend=-1))

    def first_rows(self) -> dict[int, int]:
        """By column, for those that have a cell here."""
        starts = self._starts()
        return dict(zip(self.columns[starts].tolist(), self.rows[starts].tolist(), strict=True))

    def counts(self) -> dict[int, int]:
        """By column, for those that have a cell here."""
        starts = self._starts()
        counts = np.diff(starts, append=len(self))
        return dict(zip(self.columns[starts].tolist(), counts.tolist(), strict=True))
