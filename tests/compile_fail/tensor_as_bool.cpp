// error: a tensor is not a bool
#include <weft/weft.hpp>

void mistake(weft::Tensor<bool, 1>& mask) {
  if (mask) mask = false;
}
