// Built for AVX2. It uses the same features as narrow.cpp, so that both files instantiate the same functions.
#include "exercise.hpp"

weft::Tensor<float, 1> make_wide(const weft::Constant<float, 2>& weights) {
  return weft::Tensor<float, 1>{1, 2, 3} * exercise(weights);
}
