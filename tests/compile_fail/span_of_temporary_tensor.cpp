// error: would dangle
#include <weft/io/span.hpp>

auto mistake() { return weft::to_span(weft::zeros({3})); }
