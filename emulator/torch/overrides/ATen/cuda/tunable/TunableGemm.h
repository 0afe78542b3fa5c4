#include <ATen/cuda/tunable/Tunable.h>
