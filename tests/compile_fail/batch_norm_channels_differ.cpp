// error: each channel
#include <weft/weft.hpp>

void mistake(weft::Shaped<float, weft::dyn, 3>& x, weft::Shaped<float, 4>& p) { x = weft::batch_norm(x, p, p, p, p); }
