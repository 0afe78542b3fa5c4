"""The Python side of opdrift: the worker that runs programs, and the built-in backends."""
