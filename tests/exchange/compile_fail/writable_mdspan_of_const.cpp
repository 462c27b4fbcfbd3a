// error: read-only
#include <weft/io/mdspan.hpp>

using Writable = weft::md::mdspan<float, weft::md::dextents<int, 1>>;

auto mistake(const weft::Tensor<float, 1>& x) { return weft::to_mdspan<Writable>(x); }
