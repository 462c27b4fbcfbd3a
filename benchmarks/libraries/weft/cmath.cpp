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

const Registration idioms("weft", {
                                      formula("log", [](auto& x) { return weft::log(x); }),
                                      formula("rsqrt", [](auto& x) { return weft::rsqrt(x); }),
                                      formula("erf", [](auto& x) { return weft::erf(x); }),
                                      binary("remainder", [](auto& a, auto& b) { return weft::remainder(a, b); }),
                                  });

}  // namespace
}  // namespace bench
