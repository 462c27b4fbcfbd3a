// error: would dangle
#include <weft/io/eigen.hpp>

auto mistake() { return weft::to_eigen(weft::empty({2, 2})); }
