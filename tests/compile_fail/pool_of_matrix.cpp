// error: a channel axis
#include <weft/weft.hpp>

void mistake(weft::Tensor<float, 2>& x) { x = weft::max_pool(x, {.window = 2}); }
