#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "weft/graph/graph.hpp"

// Adding nodes to a graph in the notation of formulas.

namespace weft::detail::compose {

class Builder;

/// A node of a builder's graph. A default one stands for an operand that is left out.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return id_ != no_value; }
  ValueId id() const { return id_; }
  Builder& builder() const { return *builder_; }

  ValueType result() const;
  DType type() const;
  Dims shape() const;
  Index rank() const;
  /// Counts a negative axis from the end, and throws if there is none.
  Index axis(Index given) const;
  Index extent(Index axis) const;

  /// An operator with this as its only operand, or as the first of two.
  Value apply(std::string_view op, Attributes attributes = {}) const;
  Value with(std::string_view op, Value other) const;

  /// A constant of rank 0 and of this type.
  Value number(double value) const;
  Value cast(DType to) const;
  Value permute(const Integers& order) const;
  Value swap_axes(Index first, Index second) const;
  Value reshape(const Integers& shape) const;
  Value squeeze(const Integers& axes) const;
  Value unsqueeze(const Integers& axes) const;
  Value slice(Index axis, Index start, Index stop, Index step = 1) const;
  Value flip(Index axis) const;
  /// One position of an axis, which is dropped.
  Value at(Index axis, Index position) const;
  /// The indices' shape takes the place of the axis.
  Value gather(Index axis, Value indices) const;
  Value reduce(std::string_view op, const Integers& axes, bool keepdims) const;
  Value clamp(double low, double high) const;
  /// This list, laid along one axis of a tensor of that rank.
  Value along(Index axis, Index rank) const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = no_value;
};

class Builder {
 public:
  explicit Builder(Graph& built) : graph(built) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  virtual ~Builder() = default;

  Graph& graph;

  virtual Value add(GraphNode node);
  Value operator[](ValueId id) { return {*this, id}; }
  Value scalar(DType type, double value) { return (*this)[graph.add_scalar(type, value)]; }
  Value integers(const Integers& values) { return (*this)[graph.add_integers(values)]; }
  /// Of rank 1.
  Value reals(DType type, const Reals& values);
};

/// Operands that are left out are skipped. The first must be there.
Value make(std::string_view op, const std::vector<Value>& operands, Attributes attributes = {});
Value concatenated(const std::vector<Value>& parts, Index axis = 0);
inline Value choose(Value condition, Value a, Value b) { return make("where", {condition, a, b}); }

inline Value operator+(Value a, Value b) { return a.with("add", b); }
inline Value operator-(Value a, Value b) { return a.with("subtract", b); }
inline Value operator*(Value a, Value b) { return a.with("multiply", b); }
/// Integers truncate.
inline Value operator/(Value a, Value b) { return a.with(is_floating(a.type()) ? "divide" : "trunc_div", b); }
inline Value operator<(Value a, Value b) { return a.with("less", b); }
inline Value operator>(Value a, Value b) { return a.with("greater", b); }
inline Value operator-(Value a) { return a.apply("negate"); }

inline Value operator+(Value a, double b) { return a + a.number(b); }
inline Value operator-(Value a, double b) { return a - a.number(b); }
inline Value operator*(Value a, double b) { return a * a.number(b); }
inline Value operator/(Value a, double b) { return a / a.number(b); }
inline Value operator<(Value a, double b) { return a < a.number(b); }
inline Value operator>(Value a, double b) { return a > a.number(b); }

/// The numbers in [first, last).
Integers counting(Index first, Index last);
inline Integers listed(const Dims& dims) { return {dims.begin(), dims.end()}; }

}  // namespace weft::detail::compose
