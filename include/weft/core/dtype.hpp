#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/config.hpp"
#include "weft/core/float16.hpp"

namespace weft {

WEFT_SCOPED_NAMES_BEGIN
/// An element type as a value. The promotion rules are written over it, for compile time and run time alike.
enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  invalid,  ///< not an element type, or a pair that has no common type
};
WEFT_SCOPED_NAMES_END

namespace detail::inline WEFT_ISA {

template <std::size_t I, class First, class... Rest>
struct TypeAt : TypeAt<I - 1, Rest...> {};
template <class First, class... Rest>
struct TypeAt<0, First, Rest...> {
  using Type = First;
};

constexpr DType integer_type(bool is_signed, std::size_t bytes) {
  if (bytes > 8) return DType::invalid;
  return static_cast<DType>(static_cast<int>(is_signed ? DType::int8 : DType::uint8) + std::countr_zero(bytes));
}

/// A `lit<v>`: a number whose value is in its type.
template <class T>
concept IsLiteral = requires {
  typename std::remove_cvref_t<T>::LiteralType;
};

template <class T>
constexpr DType dtype_of() {
  if constexpr (IsLiteral<T>) return dtype_of<typename T::LiteralType>();
  if constexpr (std::same_as<T, bool>) return DType::boolean;
  if constexpr (std::integral<T>) return integer_type(std::is_signed_v<T>, sizeof(T));
  if constexpr (std::same_as<T, float16>) return DType::float16;
  if constexpr (std::same_as<T, bfloat16>) return DType::bfloat16;
  if constexpr (std::same_as<T, float>) return DType::float32;
  if constexpr (std::same_as<T, double>) return DType::float64;
  return DType::invalid;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <class T>
inline constexpr DType dtype_v = detail::dtype_of<std::remove_cvref_t<T>>();

template <DType D>
using TypeOf = typename detail::TypeAt<static_cast<std::size_t>(D), bool, std::int8_t, std::int16_t, std::int32_t,
                                       std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, float16,
                                       bfloat16, float, double, void>::Type;

/// A C++ number that can stand beside tensors in an expression.
template <class T>
concept Number = dtype_v<T>
!= DType::invalid;

/// One of the 13 types that a tensor can hold.
template <class T>
concept Element = Number<T> && std::same_as<std::remove_const_t<T>, TypeOf<dtype_v<T>>>;

constexpr bool is_floating(DType type) { return type >= DType::float16 && type <= DType::float64; }
constexpr bool is_short_float(DType type) { return type == DType::float16 || type == DType::bfloat16; }
constexpr bool is_integer(DType type) { return type >= DType::int8 && type <= DType::uint64; }
constexpr bool is_unsigned(DType type) { return type >= DType::uint8 && type <= DType::uint64; }

/// Bytes in one element.
constexpr std::size_t size_of(DType type) {
  constexpr std::uint64_t nibbles = 0x8422'8421'8421'1;
  return (nibbles >> (4U * static_cast<unsigned>(type))) & 15U;
}

constexpr std::string_view to_string(DType type) {
  constexpr std::string_view names[] = {"bool",   "int8",   "int16",   "int32",    "int64",   "uint8",   "uint16",
                                        "uint32", "uint64", "float16", "bfloat16", "float32", "float64", "invalid"};
  return names[static_cast<std::size_t>(type)];
}

/// The type in which two tensors meet: PyTorch's table, and NumPy's for the unsigned pairs that PyTorch refuses.
constexpr DType promote(DType a, DType b) {
  if (a == DType::invalid || b == DType::invalid) return DType::invalid;
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (is_short_float(a) && is_short_float(b)) return DType::float32;
  if (is_unsigned(a) == is_unsigned(b)) return size_of(a) > size_of(b) ? a : b;
  const DType with_sign = is_unsigned(a) ? b : a;
  const std::size_t unsigned_size = size_of(is_unsigned(a) ? a : b);
  return size_of(with_sign) > unsigned_size ? with_sign : detail::integer_type(true, 2 * unsigned_size);
}

/// The type in which a tensor meets a C++ number. The number only counts by its class: bool, integer or floating.
constexpr DType promote_with_number(DType tensor, DType number) {
  if (tensor == DType::invalid || is_floating(tensor)) return tensor;
  if (is_floating(number)) return DType::float32;
  return tensor == DType::boolean && is_integer(number) ? DType::int64 : tensor;
}

/// The type of a result that is never an integer, such as a quotient or a mean.
constexpr DType floating(DType type) { return is_floating(type) || type == DType::invalid ? type : DType::float32; }

/// The type in which arithmetic on `type` is carried out.
constexpr DType computed_in(DType type) { return is_short_float(type) ? DType::float32 : type; }

/// Calls `visitor(T{})` with the C++ type that `type` stands for.
template <std::size_t I = 0, class Visitor>
constexpr decltype(auto) visit_dtype(DType type, Visitor&& visitor) {
  constexpr auto candidate = static_cast<DType>(I);
  if constexpr (candidate != DType::float64) {
    if (type != candidate) return visit_dtype<I + 1>(type, std::forward<Visitor>(visitor));
  }
  return visitor(TypeOf<candidate>{});
}

}  // namespace WEFT_ISA
}  // namespace weft
