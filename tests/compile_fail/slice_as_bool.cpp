// error: a tensor is not a bool
#include <weft/weft.hpp>

void mistake(weft::Tensor<bool, 2>& mask) {
  while (mask(0)) mask = false;
}
