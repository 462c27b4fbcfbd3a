// error: would dangle
#include <vector>
#include <weft/io/span.hpp>

auto mistake() { return weft::from_span(std::vector<float>(3)); }
