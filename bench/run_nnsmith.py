"""NNSmith's own command line, on today's torch and onnx. It runs in ./dev python nnsmith."""

import functools
import runpy

import torch

# NNSmith's models pass only the older exporter, which is also by far the faster.
torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)

import onnx  # noqa: E402  # After torch, which needs its own libstdc++.

onnx._serialize = onnx.ModelProto.SerializeToString
runpy.run_module("nnsmith.cli.fuzz", run_name="__main__")
