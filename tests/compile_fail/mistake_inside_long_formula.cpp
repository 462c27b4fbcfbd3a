// error: as many columns as b has rows
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, 2, 3>& a) {
  const auto product = weft::matmul(a, a);
  const auto centred = product - weft::mean(product, -1, weft::keepdims);
  a = weft::softmax(weft::transpose(centred)(0, weft::whole) / weft::stddev(centred));
}
