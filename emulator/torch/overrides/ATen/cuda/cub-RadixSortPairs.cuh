// Releases that have this header define the sort in it. Ours is in torch/cub.cc.
#pragma once

#include <ATen/cuda/cub.cuh>
