"""DALI's operators. Any name can be called; `Pipeline.build` refuses those that Stoker lacks."""

from stoker.compat.dali._graph import Operator

__getattr__ = Operator("fn").__getattr__
