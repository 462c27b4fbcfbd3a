#pragma once

#include <cstddef>

#include "weft/simd/native.hpp"
#include "weft/simd/pick.hpp"

namespace weft::detail::inline WEFT_ISA {

/// The product of two small dense matrices of static size, as straight-line code. Vectors run through the result in
/// row-major order, so rows shorter than a vector still fill it.
template <std::size_t Rows, std::size_t Depth, std::size_t Cols>
struct SmallMatmul {
  template <std::size_t First, std::size_t K>
  struct LeftOf {
    static constexpr std::size_t of(std::size_t lane) { return (First + lane) / Cols * Depth + K; }
  };
  template <std::size_t First, std::size_t K>
  struct RightOf {
    static constexpr std::size_t of(std::size_t lane) { return K * Cols + (First + lane) % Cols; }
  };

  template <std::size_t First, std::size_t N, class T, std::size_t... K>
  WEFT_INLINE static simd::Pack<T, N> piece(const T* a, const T* b, std::index_sequence<K...> /*depth*/) {
    simd::Pack<T, N> sum{};
    ((sum = simd::mul_add(simd::pick<N, LeftOf<First, K>, Rows * Depth>(a),
                          simd::pick<N, RightOf<First, K>, Depth * Cols>(b), sum)),
     ...);
    return sum;
  }

  template <class T>
  WEFT_INLINE static void run(T* out, const T* a, const T* b) {
    simd::for_each_piece<Rows * Cols, simd::lanes<T>>([=]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
      simd::store(out + First, piece<First, N>(a, b, std::make_index_sequence<Depth>{}));
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
