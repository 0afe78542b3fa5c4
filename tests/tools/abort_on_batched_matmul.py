"""An ONNX compiler with a planted abort: it dies on a 4-D matrix product, and runs nothing."""

import os
import sys

import onnx

graph = onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1])).graph
ranks = {v.name: len(v.type.tensor_type.shape.dim) for v in [*graph.value_info, *graph.output]}
if any(node.op_type == "MatMul" and ranks[node.output[0]] == 4 for node in graph.node):
    print("Check failed: a batched product", file=sys.stderr, flush=True)
    os.abort()
