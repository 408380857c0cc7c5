"""Whorl's built-in models in PyTorch. This package needs no part of Whorl itself."""
