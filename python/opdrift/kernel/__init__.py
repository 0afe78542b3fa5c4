"""opdrift.check. docs/own-kernel.md describes it."""
