// error: no common type
#include <weft/weft.hpp>

void mistake(weft::Tensor<int, 1>& a, weft::Tensor<std::uint64_t, 1>& b) { a += b; }
