// Prints the worst error of each unary maths function over all floats, against the C library in double.

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <string_view>

#include "simd/math_table.hpp"

namespace {

namespace simd = weft::simd;

struct Worst {
  double error = 0;
  double argument = 0;
};

/// The number is a float's bits, or the upper half of a double's. The lower half is then a hash of it.
template <class T>
T argument_of(std::uint32_t number) {
  if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(number);
  } else {
    return std::bit_cast<T>(std::uint64_t{number} << 32U | number * 0x9e3779b97f4a7c15U >> 32U);
  }
}

template <class T>
Worst sweep(const math_table::Unary<T>& function, std::int64_t stride) {
  constexpr std::int64_t lanes = simd::lanes<T>;
  Worst overall;
#pragma omp parallel
  {
    Worst worst;
#pragma omp for schedule(dynamic, 4096)
    for (std::int64_t first = 0; first <= UINT32_MAX; first += lanes * stride) {
      T arguments[lanes];
      T results[lanes];
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        arguments[lane] = argument_of<T>(static_cast<std::uint32_t>(first + lane * stride));
      }
      simd::store(results, function.compute(simd::load<T, lanes>(arguments)));
      for (std::int64_t lane = 0; lane < lanes; ++lane) {
        const double error = function.error(arguments[lane], results[lane]);
        if (error > worst.error) worst = {error, arguments[lane]};
      }
    }
#pragma omp critical
    if (worst.error > overall.error) overall = worst;
  }
  return overall;
}

/// Sweeps the named functions, or all if none is named. Returns the exit status.
template <class T>
int report(std::set<std::string> names, std::int64_t stride) {
  const bool all = names.empty();
  int status = 0;
  std::printf("%s, %s\n", weft::instruction_set, sizeof(T) == 4 ? "float" : "double");
  for (const auto& function : math_table::unary_functions<T>()) {
    const std::string name(function.name);
    if (names.erase(name) == 0 && !all) continue;
    const Worst worst = sweep(function, stride);
    const bool within = worst.error <= function.promised_ulp;
    std::printf("%-16s %6.2f ulp at %.17g%s\n", name.c_str(), worst.error, worst.argument, within ? "" : "  TOO LARGE");
    std::fflush(stdout);
    if (!within) status = 1;
  }
  for (const std::string& name : names) std::fprintf(stderr, "no function is named %s\n", name.c_str());
  return names.empty() ? status : 2;
}

}  // namespace

int main(int argc, char** argv) {
  std::set<std::string> names;
  std::int64_t stride = 1;
  bool doubles = false;
  for (int at = 1; at < argc; ++at) {
    const std::string_view argument = argv[at];
    if (argument == "--double") {
      doubles = true;
    } else if (argument == "--stride" && at + 1 < argc) {
      stride = std::strtoll(argv[++at], nullptr, 10);
    } else {
      names.emplace(argument);
    }
    if (stride < 1 || stride > UINT32_MAX || (!names.empty() && names.begin()->starts_with('-'))) {
      std::fprintf(stderr, "usage: bench_accuracy [--stride N] [--double] [FUNCTION...]\n");
      return 2;
    }
  }
  return doubles ? report<double>(names, stride) : report<float>(names, stride);
}
