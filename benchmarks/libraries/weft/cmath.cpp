#include "libraries/weft/formula.hpp"

namespace bench {
namespace {

template <class Formula>
Idiom two_results(const char* operation, Formula body) {
  return {operation, "y = f(x).first, z = f(x).second", [body](const Problem& p) {
            const auto x = tensor<1>(p.inputs[0]);
            return make_job(zeros<1>(p.output), [body, x, z = weft::eval(body(x).second)](auto& y) mutable {
              const auto [first, second] = body(x);
              y = first;
              z = second;
            });
          }};
}

const Registration idioms(
    "weft",
    {
        formula("sin", [](auto& x) { return weft::sin(x); }),
        formula("cos", [](auto& x) { return weft::cos(x); }),
        formula("tan", [](auto& x) { return weft::tan(x); }),
        formula("asin", [](auto& x) { return weft::asin(x); }),
        formula("acos", [](auto& x) { return weft::acos(x); }),
        formula("atan", [](auto& x) { return weft::atan(x); }),
        formula("sinh", [](auto& x) { return weft::sinh(x); }),
        formula("cosh", [](auto& x) { return weft::cosh(x); }),
        formula("asinh", [](auto& x) { return weft::asinh(x); }),
        formula("acosh", [](auto& x) { return weft::acosh(x); }),
        formula("atanh", [](auto& x) { return weft::atanh(x); }),
        formula("exp2", [](auto& x) { return weft::exp2(x); }),
        formula("exp10", [](auto& x) { return weft::exp10(x); }),
        formula("expm1", [](auto& x) { return weft::expm1(x); }),
        formula("log", [](auto& x) { return weft::log(x); }),
        formula("log2", [](auto& x) { return weft::log2(x); }),
        formula("log10", [](auto& x) { return weft::log10(x); }),
        formula("log1p", [](auto& x) { return weft::log1p(x); }),
        formula("logb", [](auto& x) { return weft::logb(x); }),
        formula("rsqrt", [](auto& x) { return weft::rsqrt(x); }),
        formula("cbrt", [](auto& x) { return weft::cbrt(x); }),
        formula("erf", [](auto& x) { return weft::erf(x); }),
        formula("erfc", [](auto& x) { return weft::erfc(x); }),
        formula("tgamma", [](auto& x) { return weft::tgamma(x); }),
        formula("lgamma", [](auto& x) { return weft::lgamma(x); }),
        formula("fabs", [](auto& x) { return weft::fabs(x); }),
        formula("trunc", [](auto& x) { return weft::trunc(x); }),
        formula("round", [](auto& x) { return weft::round(x); }),
        formula("roundeven", [](auto& x) { return weft::roundeven(x); }),
        formula("rint", [](auto& x) { return weft::rint(x); }),
        formula("nearbyint", [](auto& x) { return weft::nearbyint(x); }),
        formula("lround", [](auto& x) { return weft::lround(x); }),
        formula("llround", [](auto& x) { return weft::llround(x); }),
        formula("lrint", [](auto& x) { return weft::lrint(x); }),
        formula("llrint", [](auto& x) { return weft::llrint(x); }),
        formula("ilogb", [](auto& x) { return weft::ilogb(x); }),
        binary("atan2", [](auto& a, auto& b) { return weft::atan2(a, b); }),
        binary("pow", [](auto& a, auto& b) { return weft::pow(a, b); }),
        binary("hypot", [](auto& a, auto& b) { return weft::hypot(a, b); }),
        binary("fmod", [](auto& a, auto& b) { return weft::fmod(a, b); }),
        binary("remainder", [](auto& a, auto& b) { return weft::remainder(a, b); }),
        binary("copysign", [](auto& a, auto& b) { return weft::copysign(a, b); }),
        binary("nextafter", [](auto& a, auto& b) { return weft::nextafter(a, b); }),
        binary("nexttoward", [](auto& a, auto& b) { return weft::nexttoward(a, b); }),
        binary("fmax", [](auto& a, auto& b) { return weft::fmax(a, b); }),
        binary("fmin", [](auto& a, auto& b) { return weft::fmin(a, b); }),
        binary("fdim", [](auto& a, auto& b) { return weft::fdim(a, b); }),
        binary<std::int32_t>("pow_int32", [](auto& a, auto& b) { return weft::pow(a, b); }),
        formula<Vector<>, Vector<std::int32_t>>("ldexp", [](auto& x, auto& n) { return weft::ldexp(x, n); }),
        formula<Vector<>, Vector<std::int32_t>>("scalbn", [](auto& x, auto& n) { return weft::scalbn(x, n); }),
        formula<Vector<>, Vector<std::int64_t>>("scalbln", [](auto& x, auto& n) { return weft::scalbln(x, n); }),
        formula<Vector<>, Vector<>, Vector<>>("fma", [](auto& a, auto& b, auto& c) { return weft::fma(a, b, c); }),
        two_results("frexp", [](auto& x) { return weft::frexp(x); }),
        two_results("modf", [](auto& x) { return weft::modf(x); }),
    });

}  // namespace
}  // namespace bench
