#pragma once

#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <type_traits>
#include <utility>

#include "weft/graph/trace/lineage.hpp"
#include "weft/graph/trace/recording.hpp"
#include "weft/ops/subscript.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// As a base class, it leads argument-dependent lookup to this namespace.
struct FindsRecorders {};

/// Any operand as a value of the recording. It is defined in operators.hpp.
template <class E>
TracedValue traced_operand(const RecordingPointer& recording, const E& e);

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The shape of a Traced. Reading a dynamic extent throws. As a plain Shape, it holds `dyn` there.
template <std::size_t Rank>
struct TracedShape : Shape<Rank> {
  bool is_static(Extent axis) const { return Dims(*this)[detail::checked_axis("shape", axis, Rank)] != dyn; }

  Index operator[](Extent axis) const {
    if (!is_static(axis)) {
      detail::fail("trace", "axis ", axis.value, " of shape ", Dims(*this),
                   " is dynamic, so its extent cannot be read; declare it static, or give reshape a -1");
    }
    return Dims(*this)[axis.value];
  }
  Index at(std::size_t axis) const { return (*this)[axis]; }
  Index front() const { return (*this)[0]; }
  Index back() const { return (*this)[Rank - 1]; }
  template <std::size_t Axis>
  Index get() const {
    return (*this)[Axis];
  }

  /// Throws unless all extents are static.
  const Shape<Rank>& known() const {
    for (std::size_t axis = 0; axis != Rank; ++axis) at(axis);
    return *this;
  }
  const Index* data() const { return known().data(); }
  auto begin() const { return known().begin(); }
  auto end() const { return known().end(); }

  bool operator==(const TracedShape& other) const { return known() == other.known(); }
  bool operator==(const Shape<Rank>& other) const { return known() == other; }
};

/// What stands for a tensor while `trace` runs a function. Operators on it add nodes to the graph, and give a Traced.
template <class T, std::size_t Rank>
class Traced : detail::FindsRecorders {
 public:
  using Value = T;
  static constexpr Dims extents = Dims::filled(Rank, dyn);

  /// Has no value until one is assigned.
  Traced() : value_{nullptr, {dtype_v<T>, extents}} {}
  Traced(const Traced&) = default;
  Traced(Traced&&) noexcept = default;
  ~Traced() = default;

  // For weft's own use.
  /// Stands for a tensor, or if any of the operands is traced, for an expression of them.
  template <class... Operands>
  explicit Traced(detail::TracedValue value, const Operands&... operands) : value_(std::move(value)) {
    (add_operand(operands), ...);
  }
  const detail::TracedValue& value() const {
    lineage_.check(value_.recording);
    return value_;
  }
  const detail::Lineage& lineage() const { return lineage_; }
  Traced evaluated() const { return Traced(detail::closed(value())); }

  /// The variable stands for the new value from here on.
  Traced& operator=(const Traced& other) & {
    if (this == &other) return *this;
    take(other.value_.recording == nullptr ? other.value_ : detail::record_assignment(value_, other.value(), false));
    return *this;
  }
  /// A variable with no value takes over a tensor, as in a swap.
  Traced& operator=(Traced&& other) & {  // NOLINT(performance-noexcept-move-constructor): writing to a view throws.
    if (value_.recording != nullptr || !other.lineage_.is_tensor()) {
      *this = std::as_const(other);
    } else {
      value_ = std::move(other.value_);
      lineage_ = std::move(other.lineage_);
    }
    return *this;
  }
  template <Expr E>
  Traced& operator=(const E& other) & {
    become(other, false);
    return *this;
  }
  /// Sets every element.
  template <Number N>
  Traced& operator=(N number) & {
    if constexpr (detail::check_assigned_type<T, N>()) {
      const auto element = detail::record_cast(
          detail::traced_operand(value_.recording, detail::hold_operand<T>("assign", number)), dtype_v<T>);
      take(detail::record_assignment(value_, detail::record_fill(element, detail::closed(value_)), true));
    }
    return *this;
  }
  template <Operand E>
  void operator=(const E& /*other*/) && {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::never<E>,
                  "weft::trace: a slice of a traced value cannot be written; use weft::where or weft::concat");
  }

  Traced& operator+=(const Operand auto& other) & { return become(*this + other, true); }
  Traced& operator-=(const Operand auto& other) & { return become(*this - other, true); }
  Traced& operator*=(const Operand auto& other) & { return become(*this * other, true); }
  Traced& operator/=(const Operand auto& other) & { return become(*this / other, true); }
  Traced& operator&=(const Operand auto& other) & { return become(*this & other, true); }
  Traced& operator|=(const Operand auto& other) & { return become(*this | other, true); }
  Traced& operator^=(const Operand auto& other) & { return become(*this ^ other, true); }
  Traced& operator<<=(const Operand auto& other) & { return become(*this << other, true); }
  Traced& operator>>=(const Operand auto& other) & { return become(*this >> other, true); }

  static constexpr std::size_t rank() { return Rank; }
  TracedShape<Rank> shape() const { return {value_.type.shape.template fixed<Rank>()}; }
  Index size() const { return detail::count_of(shape().known()); }

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    if constexpr (detail::OneElement<Rank, Arguments...>) {
      return item();
    } else {
      return subscript(*this, std::forward<Arguments>(arguments)...);
    }
  }
  template <class Argument>
  auto operator[](const Argument& argument) const {
    return (*this)(argument);
  }

  // Each of these is a mistake. Concepts ask for some, so those must not deduce their types.
  auto item() const {
    static_assert(
        detail::never<T>,
        "weft::trace: a traced value has no elements to read; choose with weft::where, or slice with weft::range");
    return T();
  }
  auto at(std::integral auto... /*indices*/) const { return item(); }
  const T* data() const {
    item();
    return nullptr;
  }
  const T* begin() const {
    item();
    return nullptr;
  }
  const T* end() const { return nullptr; }
  explicit operator bool() const {
    item();
    return false;
  }

 private:
  template <class E>
  Traced& become(const E& other, bool keeps_shape) {
    constexpr bool fits = rank_v<E> == Rank && promote(dtype_v<T>, dtype_v<value_t<E>>) == dtype_v<T>;
    static_assert(fits || detail::already_reported<E>,
                  "weft::trace: the value has another rank than the variable, or a type that it cannot hold; give it a "
                  "variable of its own");
    if constexpr (fits) {
      take(detail::record_assignment(
          value_, detail::record_cast(detail::traced_operand(value_.recording, other), dtype_v<T>), keeps_shape));
    }
    return *this;
  }

  /// A tensor is written in place unless its shape changes.
  void take(detail::TracedValue value) {
    lineage_.reassign(value_.recording,
                      value.recording != nullptr && detail::may_equal(value_.type.shape, value.type.shape));
    value_ = std::move(value);
  }

  template <class E>
  void add_operand([[maybe_unused]] const E& operand) {
    if constexpr (detail::is_traced<E>) lineage_.add_operand(value_.recording, operand.lineage());
  }

  detail::TracedValue value_;
  detail::Lineage lineage_;
};

template <class T, std::size_t Rank>
std::ostream& operator<<(std::ostream& out, const Traced<T, Rank>& value) {
  value.item();
  return out;
}

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class T, std::size_t Rank>
inline constexpr bool is_traced<Traced<T, Rank>> = true;

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

template <std::size_t Rank>
struct std::tuple_size<weft::TracedShape<Rank>> : std::integral_constant<std::size_t, Rank> {};
template <std::size_t Axis, std::size_t Rank>
struct std::tuple_element<Axis, weft::TracedShape<Rank>> {
  using type = weft::Index;
};
