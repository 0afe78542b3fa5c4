// A stand-in for the parts of Thrust that PyTorch's kernels use, most of which mirror the standard
// library.
#pragma once

#include <complex>
#include <functional>
#include <iterator>
#include <tuple>
#include <utility>

namespace thrust {

// NOLINTBEGIN(misc-unused-using-decls)
using std::abs;
using std::complex;
using std::equal_to;
using std::get;
using std::make_pair;
using std::make_reverse_iterator;
using std::make_tuple;
using std::pair;
using std::pow;
using std::swap;
using std::tie;
using std::tuple;
using std::tuple_element;
using std::tuple_size;
// NOLINTEND(misc-unused-using-decls)

// Our algorithms only index their iterators.
template <class T>
struct counting_iterator {
  T first;

  explicit counting_iterator(T first) : first(first) {}
  T operator[](std::ptrdiff_t i) const { return first + i; }
};

template <class T>
counting_iterator<T> make_counting_iterator(T first) {
  return counting_iterator<T>(first);
}

}  // namespace thrust
