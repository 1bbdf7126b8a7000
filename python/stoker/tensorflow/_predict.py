"""Rows for `predict` on several replicas, whose results Keras joins step by step."""

from itertools import pairwise

from stoker import _core
from stoker._errors import Error


def ranges_in_turn(
    rows: int, batch_size: int, replicas: int, tail: _core.Tail
) -> list[list[tuple[int, int]]]:
    """Each replica's rows, such that the batches of a step follow each other in the dataset."""
    rest = rows % (batch_size * replicas)
    whole = rows - rest
    ranges = list(pairwise(range(0, whole + 1, batch_size)))
    if rest and tail == _core.Tail.pad:
        # A replica whose batch lies past the end repeats the last row, so all padding comes last.
        starts = (whole + i * batch_size for i in range(replicas))
        ranges += [(min(start, rows - 1), min(start + batch_size, rows)) for start in starts]
    elif rest and tail == _core.Tail.short:
        if rest < replicas:
            raise Error(
                f"predict cannot keep {rows} rows in order on {replicas} replicas, since its last "
                "step has too few for them: change batch_size, or pass pad_last=True with a RowMask"
            )
        ranges += pairwise(whole + rest * i // replicas for i in range(replicas + 1))
    return [ranges[i::replicas] for i in range(replicas)]
