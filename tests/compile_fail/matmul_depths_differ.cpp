// error: as many columns as b has rows
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, 2, 3>& a) { a = weft::matmul(a, a) + 1; }
