// error: static extents do not broadcast
#include <weft/weft.hpp>

void mistake(std::ostream& out, weft::Shaped<float, 3>& a, weft::Shaped<float, 4>& b) { out << a + b; }
