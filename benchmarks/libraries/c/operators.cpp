// Plain loops, mostly over the C library, for the operators that the other peers lack or only compose.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "harness/buffer.hpp"
#include "harness/registry.hpp"

namespace bench {
namespace {

template <class T = float, class Function>
Idiom unary(const char* operation, Function function) {
  return {operation, "loop", [function](const Problem& p) {
            return make_job(Buffer<decltype(function(T{}))>(p.output), [function, x = Buffer<T>(p.inputs[0])](auto& y) {
              std::transform(x.data(), x.data() + x.size(), y.data(), function);
            });
          }};
}

template <class A = float, class B = A, class Function>
Idiom binary(const char* operation, Function function) {
  return {operation, "loop", [function](const Problem& p) {
            return make_job(Buffer<A>(p.output),
                            [function, a = Buffer<A>(p.inputs[0]), b = Buffer<B>(p.inputs[1])](auto& y) {
                              std::transform(a.data(), a.data() + a.size(), b.data(), y.data(), function);
                            });
          }};
}

Job fraction_and_whole(const Problem& p) {
  return make_job(Buffer<>(p.output), [x = Buffer<>(p.inputs[0]), whole = Buffer<>(p.output)](auto& y) {
    for (Index i = 0; i < x.size(); ++i) y[i] = std::modf(x[i], &whole[i]);
  });
}

const Registration idioms(
    "C",
    {
        unary("exp10", [](float x) { return std::pow(10.0F, x); }),
        unary("tgamma", [](float x) { return std::tgamma(x); }),
        unary("lround", [](float x) { return std::lround(x); }),
        unary("lrint", [](float x) { return std::lrint(x); }),
        unary("llround", [](float x) { return std::llround(x); }),
        unary("llrint", [](float x) { return std::llrint(x); }),
        unary("logb", [](float x) { return std::logb(x); }),
        unary("ilogb", [](float x) { return std::ilogb(x); }),
        binary("fdim", [](float a, float b) { return std::fdim(a, b); }),
        binary("remainder", [](float a, float b) { return std::remainder(a, b); }),
        binary<float, std::int32_t>("ldexp", [](float a, int b) { return std::ldexp(a, b); }),
        binary<float, std::int32_t>("scalbn", [](float a, int b) { return std::scalbn(a, b); }),
        binary<float, std::int64_t>("scalbln", [](float a, long b) { return std::scalbln(a, b); }),
        binary<std::int32_t>("ceil_div_int32", [](int a, int b) { return a / b + (a % b != 0 && (a < 0) == (b < 0)); }),
        {"modf", "loop", fraction_and_whole},
    });

}  // namespace
}  // namespace bench
