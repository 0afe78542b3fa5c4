// torch.func's jvp, vjp and vmap, which nest as they do in Python.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace opdrift::libtorch {

using Tensors = std::vector<at::Tensor>;
using Function = std::function<Tensors(const Tensors&)>;
// It is asked for each result that has a derivative, by its position.
using CotangentOf = std::function<at::Tensor(const at::Tensor&, std::size_t)>;

// A tangent or gradient that autograd does not define is an undefined tensor.
Tensors jvp(const Function& function, const Tensors& primals, const Tensors& tangents);
Tensors vjp(const Function& function, const Tensors& primals, const CotangentOf& cotangentOf);
// The same by an ordinary backward pass, which cannot nest. Many formulas have a faster path there.
Tensors backward(const Function& function, const Tensors& primals, const CotangentOf& cotangentOf);
// Over the first axis of each of `batches`. Returns the results for one sample.
Tensors vmap(const Function& function, const Tensors& batches, std::int64_t sample);

}  // namespace opdrift::libtorch
