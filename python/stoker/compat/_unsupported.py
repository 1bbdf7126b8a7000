"""How the layers refuse what they cannot translate."""

from stoker._errors import Error


class UnsupportedError(Error, NotImplementedError, ValueError):
    """The script uses an operator or argument that Stoker lacks. The message names it."""

    __module__ = "stoker.compat"
