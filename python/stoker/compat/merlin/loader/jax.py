from stoker.compat.merlin.jax import Loader

__all__ = ["Loader"]
