// A broadcast and a softmax.

#include <weft/weft.hpp>

#include "compile_time/elements.hpp"

using Matrix = weft::Tensor<float, 2>;
using Vector = weft::Tensor<float, 1>;

void layer(Matrix& y, const Matrix& x, const Vector& scale, const Vector& shift) {
  const Matrix scores = x * scale + shift;
  y = weft::softmax(scores, -1);
}

int main() {
  Matrix x = weft::empty<float>({5, 24});
  Vector scale = weft::empty<float>({24});
  Vector shift = weft::empty<float>({24});
  fill_elements(x, 3);
  fill_elements(scale, 7);
  fill_elements(shift, 11);
  Matrix y;
  layer(y, x, scale, shift);
  print_elements(y);
}
