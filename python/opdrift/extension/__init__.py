"""opdrift.load: the CUDA extension of a user, on a GPU or on the emulator."""
