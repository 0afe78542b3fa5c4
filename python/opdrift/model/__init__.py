"""opdrift.check_model. docs/own-model.md describes it."""
