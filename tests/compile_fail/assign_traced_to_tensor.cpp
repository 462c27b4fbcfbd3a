// error: a traced value has no elements
#include <weft/graph/trace.hpp>

void mistake(const weft::Traced<float, 2>& x) { const weft::Tensor<float, 2> y = weft::relu(x); }
