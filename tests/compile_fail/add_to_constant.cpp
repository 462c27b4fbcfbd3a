// error: read-only
#include <weft/weft.hpp>

void mistake(weft::Constant<float, 2>& w) { w += 1; }
