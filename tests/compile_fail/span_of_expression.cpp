// error: no elements to view
#include <weft/io/span.hpp>

auto mistake(const weft::Tensor<float, 1>& x) { return weft::to_span(x + 1); }
