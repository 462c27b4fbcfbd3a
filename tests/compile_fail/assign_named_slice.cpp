// error: deleted
#include <weft/weft.hpp>

void mistake(weft::View<float, 1>& a, weft::View<float, 1>& b) { a = b; }
