// error: one extent
#include <weft/weft.hpp>

void mistake(float* data) { weft::View<float, 2>(data, {6}) = 1; }
