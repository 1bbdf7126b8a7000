"""What becomes of an epoch's short last batch."""

import enum


class LastBatchPolicy(enum.Enum):
    FILL = 0
    DROP = 1
    PARTIAL = 2
