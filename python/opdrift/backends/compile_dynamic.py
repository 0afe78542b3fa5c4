"""torch.compile with Inductor, and with every size a symbol."""

from opdrift.backends import compile

label = "torch.compile with dynamic shapes"
backend = compile.backend
start = compile.start
dynamic = True
