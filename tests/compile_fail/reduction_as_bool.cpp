// error: an expression is not a bool
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) {
  if (weft::all(x > 0)) x = 0;
}
