// error: strictly ascend
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x, weft::Tensor<int, 1>& i) {
  weft::eval(weft::gather(x, weft::at<1>(i), weft::at<0>(i)));
}
