// error: read-only
#include <weft/weft.hpp>

void mistake(weft::View<const float, 1> v) { v = {1, 2, 3}; }
