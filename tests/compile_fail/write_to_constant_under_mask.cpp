// error: read-only
#include <weft/weft.hpp>

void mistake(weft::Constant<float, 2>& w) { w(w < 0) = 0; }
