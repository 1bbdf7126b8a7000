"""Lists that a schema, rather than the files, says are all of one length."""

import stoker

_ROWS_CHECKED = 1024


def check_length(dataset: stoker.Dataset, name: str, length: int) -> None:
    """Catches a schema that is of other data. To look at every row would take an epoch."""
    if not len(dataset):
        return
    features = (stoker.Length(name), stoker.Present(name))
    with stoker.Loader(dataset[:_ROWS_CHECKED], _ROWS_CHECKED, features) as loader:
        lengths, is_present = loader.peek()
    (wrong,) = (is_present & (lengths != length)).nonzero()
    if len(wrong):
        place = dataset.files[0] if dataset.files else "the table in memory"
        raise stoker.DataError(
            f"{place}: column '{name}' is declared to have {length} values a row, but row "
            f"{wrong[0]} of the dataset has {lengths[wrong[0]]}"
        )
