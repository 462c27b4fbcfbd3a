// The same inputs and output for the programs of every library, at no cost to compile.
#pragma once

#include <cstdio>

/// Scattered values in [-1, 1).
template <class Tensor>
void fill_elements(Tensor& tensor, long seed) {
  for (long i = 0; i < static_cast<long>(tensor.size()); ++i)
    tensor.data()[i] = static_cast<float>((i * i + seed) * seed % 200 - 100) / 100;
}

template <class Tensor>
void print_elements(const Tensor& tensor) {
  for (long i = 0; i < static_cast<long>(tensor.size()); ++i) std::printf("%.9g\n", tensor.data()[i]);
}
