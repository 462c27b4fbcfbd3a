#include "libraries/weft/formula.hpp"

namespace bench {
namespace {

const Registration idioms(
    "weft", {
                formula("floor", [](auto& x) { return weft::floor(x); }),
                formula("ceil", [](auto& x) { return weft::ceil(x); }),
                formula("square", [](auto& x) { return weft::square(x); }),
                formula("sign", [](auto& x) { return weft::sign(x); }),
                formula("isnan", [](auto& x) { return weft::isnan(x); }),
                formula("isinf", [](auto& x) { return weft::isinf(x); }),
                formula("isfinite", [](auto& x) { return weft::isfinite(x); }),
                formula("logical_not", [](auto& x) { return weft::logical_not(x); }),
                formula("intrinsic",
                        [](auto& x) { return weft::intrinsic<float>([](auto value) { return value * value; }, x); }),
                formula("to_float16", [](auto& x) { return weft::cast<weft::float16>(x); }),
                formula<Vector<weft::float16>>("from_float16", [](auto& x) { return weft::cast<float>(x); }),
                binary<weft::float16>("add_float16", [](auto& a, auto& b) { return a + b; }),
                formula("to_bfloat16", [](auto& x) { return weft::cast<weft::bfloat16>(x); }),
                formula<Vector<weft::bfloat16>>("from_bfloat16", [](auto& x) { return weft::cast<float>(x); }),
                binary<weft::bfloat16>("add_bfloat16", [](auto& a, auto& b) { return a + b; }),
                binary("floor_div", [](auto& a, auto& b) { return weft::floor_div(a, b); }),
                binary("ceil_div", [](auto& a, auto& b) { return weft::ceil_div(a, b); }),
                binary("trunc_div", [](auto& a, auto& b) { return weft::trunc_div(a, b); }),
                binary("mod", [](auto& a, auto& b) { return weft::mod(a, b); }),
                binary("rem", [](auto& a, auto& b) { return weft::rem(a, b); }),
                binary<std::int32_t>("floor_div_int32", [](auto& a, auto& b) { return weft::floor_div(a, b); }),
                binary<std::int32_t>("ceil_div_int32", [](auto& a, auto& b) { return weft::ceil_div(a, b); }),
                binary<std::int32_t>("trunc_div_int32", [](auto& a, auto& b) { return weft::trunc_div(a, b); }),
                binary<std::int32_t>("mod_int32", [](auto& a, auto& b) { return weft::mod(a, b); }),
                binary<std::int32_t>("rem_int32", [](auto& a, auto& b) { return weft::rem(a, b); }),
                binary<std::int64_t>("floor_div_int64", [](auto& a, auto& b) { return weft::floor_div(a, b); }),
                binary<std::int64_t>("mod_int64", [](auto& a, auto& b) { return weft::mod(a, b); }),
                binary<std::int32_t>("bit_and", [](auto& a, auto& b) { return a & b; }),
                binary<std::int32_t>("bit_or", [](auto& a, auto& b) { return a | b; }),
                binary<std::int32_t>("bit_xor", [](auto& a, auto& b) { return a ^ b; }),
                formula<Vector<std::int32_t>>("bit_not", [](auto& x) { return ~x; }),
                binary<std::int32_t>("shift_left", [](auto& a, auto& b) { return a << b; }),
                binary<std::int32_t>("shift_right", [](auto& a, auto& b) { return a >> b; }),
                formula<Vector<std::int64_t>>("add_index", [](auto& x) { return x + weft::index<0>(); }),
            });

}  // namespace
}  // namespace bench
