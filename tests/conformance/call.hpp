#pragma once

// What the runner and the tables know of each other. JSON stays behind it, which keeps the tables quick to compile.

#include <cstddef>
#include <initializer_list>
#include <span>
#include <weft/core/dtype.hpp>
#include <weft/core/layout.hpp>

namespace conformance {

struct Memory {
  void* base;
  weft::Layout layout;
};

/// One case: its operands, its options, and the places for its results.
class Call {
 public:
  virtual Memory operand(std::size_t number) = 0;
  /// The place for the next result.
  virtual Memory destination(weft::DType type, const weft::Dims& shape) = 0;
  /// Empty if the case does not give the option.
  virtual std::span<const double> reals(const char* option) = 0;
  virtual std::span<const weft::Index> integers(const char* option) = 0;

  bool has(const char* option) { return !reals(option).empty(); }
  double real(const char* option) { return reals(option).front(); }
  weft::Index integer(const char* option) { return integers(option).front(); }
  bool flag(const char* option) { return integer(option) != 0; }

  template <std::size_t Count>
  weft::Shape<Count> numbers(const char* option) {
    weft::Shape<Count> list{};
    for (std::size_t place = 0; place != Count; ++place) list[place] = integers(option)[place];
    return list;
  }

 protected:
  ~Call() = default;
};

struct OperandType {
  weft::DType dtype;
  std::size_t rank;
};

/// The name is an operator's, then any tags that its reference should know, as in "sum.axis.keepdims".
void add_entry(const char* name, std::initializer_list<OperandType> operands, void (*apply)(Call&));

/// Each file of tables/ defines one, with the function that adds its entries.
struct Table {
  explicit Table(void (*fill)()) { fill(); }
};

}  // namespace conformance
