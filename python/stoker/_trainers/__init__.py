"""How the PyTorch loader works with what drives it: DataLoaders, Accelerate and Lightning.

The private names of those libraries that Stoker relies on are here and in `stoker.huggingface`.
"""
