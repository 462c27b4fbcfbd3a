// error: an expression cannot be written
#include <weft/weft.hpp>

void misuse(weft::Shaped<float, 2, 2>& a) { weft::flatten(a(0)) = 1; }
