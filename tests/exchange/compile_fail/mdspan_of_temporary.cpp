// error: would dangle
#include <weft/io/mdspan.hpp>

auto mistake() { return weft::to_mdspan(weft::empty({2, 2})); }
