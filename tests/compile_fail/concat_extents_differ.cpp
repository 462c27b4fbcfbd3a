// error: static extents
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, 2, 3>& a, weft::Shaped<float, 2, 4>& b) {
  weft::eval(weft::concat(weft::axis<0>, a, b));
}
