// error: a traced value has no elements
#include <weft/graph/trace.hpp>

float mistake(const weft::Traced<float, 2>& x) { return x(0, 1); }
