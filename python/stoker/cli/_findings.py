"""One line of `stoker doctor`."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    #: A note is something absent, and a problem is something present that will not work.
    level: Literal["ok", "note", "problem"]
    subject: str
    text: str
    advice: str = ""

    def __str__(self) -> str:
        line = f"{self.level:<8} {self.subject:<13} {self.text}"
        return f"{line}\n{'':<23}{self.advice}" if self.advice else line
