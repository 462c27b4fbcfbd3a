// One long expression, with a broadcast.

#include <weft/weft.hpp>

#include "compile_time/chain.hpp"
#include "compile_time/elements.hpp"

using Matrix = weft::Tensor<float, 2>;
using Vector = weft::Tensor<float, 1>;

void chain(Matrix& y, const Matrix& a, const Vector& b, const Matrix& c) { y = CHAIN; }

int main() {
  Matrix a = weft::empty<float>({5, 24});
  Vector b = weft::empty<float>({24});
  Matrix c = weft::empty<float>({5, 24});
  fill_elements(a, 3);
  fill_elements(b, 7);
  fill_elements(c, 11);
  Matrix y;
  chain(y, a, b, c);
  print_elements(y);
}
