#pragma once

// The matmul back end `weft::blas`. Only a program that includes this header needs a CBLAS, and links it itself.

#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <cblas.h>

#include <concepts>
#include <limits>

#include "weft/weft.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// A batch of matrices in a layout that BLAS can describe.
struct BlasMatrices {
  Array array;
  bool transposed;
  int leading;  ///< the step between rows, or between columns if it is transposed

  static constexpr Index largest = (std::numeric_limits<int>::max)();

  /// The step between the rows of `x`, or 0 unless they are contiguous, ascending and apart.
  static int row_step(const Array& x) {
    const Index cols = x.shape().back();
    const Index step = x.shape().back(1) == 1 ? cols : x.strides().back(1);
    return (cols == 1 || x.strides().back() == 1) && step >= cols && step <= largest ? static_cast<int>(step) : 0;
  }

  /// `x` where it lies if possible, else a copy.
  template <class T>
  static BlasMatrices of(Scratch& scratch, const Array& x) {
    if (const int step = row_step(x)) return {x, false, step};
    if (const int step = row_step(swap_last_axes(x))) return {x, true, step};
    const Array dense = dense_in_order<T>(scratch, x, natural_order(x.rank()));
    return {dense, false, row_step(dense)};
  }
};

struct BlasMatmul : MatmulRules {
  static constexpr OpKind kind = OpKind::whole;

  template <DType Input, DType Accumulator, DType Output>
  static constexpr bool check_types() {
    constexpr bool ok = (Input == DType::float32 || Input == DType::float64) && Accumulator == Input && Output == Input;
    static_assert(ok,
                  "weft::matmul: the blas back end takes only types that are all float or all double; convert with "
                  "weft::cast<T>");
    return ok;
  }

  static Dims shape(const Dims& a, const Dims& b) {
    if (greater(extent_from_end(a, 1), greater(a.back(), b.back())) > BlasMatrices::largest) {
      fail(name, "shapes ", a, " and ", b, " are too large for the 32-bit sizes of BLAS");
    }
    return MatmulRules::shape(a, b);
  }

  template <class T>
  static void run(const Array& result, const Array& left, const Array& right) {
    if (result.count() == 0) return;
    if (left.shape().back() == 0) return fill<T>(result, 0);
    const auto [out, a, b] = Matrices(result, left, right);
    Scratch scratch;
    const bool direct = BlasMatrices::row_step(out) != 0;
    const Array sums = direct ? out : temporary(scratch, out.type, out.shape());
    multiply<T>(sums, BlasMatrices::of<T>(scratch, a), BlasMatrices::of<T>(scratch, b));
    if (!direct) copy<T>(out, sums);
  }

 private:
  template <class T>
  static void multiply(const Array& out, const BlasMatrices& a, const BlasMatrices& b) {
    constexpr auto gemm = [] {
      if constexpr (std::same_as<T, float>) {
        return cblas_sgemm;
      } else {
        return cblas_dgemm;
      }
    };
    const Dims batch = MatmulRules::batch(out.shape());
    for (Index entry = 0; entry < batch.product(); ++entry) {
      const auto matrix = [&](const Array& x) { return x.as<T>() + offset_at(x, batch, 2, entry); };
      gemm()(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans, b.transposed ? CblasTrans : CblasNoTrans,
             static_cast<int>(out.shape().back(1)), static_cast<int>(out.shape().back()),
             static_cast<int>(a.array.shape().back()), 1, matrix(a.array), a.leading, matrix(b.array), b.leading, 0,
             matrix(out), BlasMatrices::row_step(out));
    }
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `matmul(a, b, blas)` calls one GEMM for each entry of the batch.
inline constexpr detail::BlasMatmul blas{};

}  // namespace WEFT_ISA
}  // namespace weft

#pragma pop_macro("max")
#pragma pop_macro("min")
