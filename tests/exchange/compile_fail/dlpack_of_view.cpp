// error: no buffer to keep alive
#include <weft/io/dlpack.hpp>

auto mistake(const weft::View<float, 1>& x) { return weft::to_dlpack(x); }
