#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/graph/graph.hpp"
#include "weft/graph/named_arrays.hpp"

namespace weft {

/// The results of a run, in the graph's order.
class Outputs {
 public:
  struct Entry {
    std::string name;
    AnyTensor value;
  };

  explicit Outputs(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  /// Each throws if there is no such output.
  AnyTensor& operator[](std::string_view name) &;
  AnyTensor& operator[](std::size_t place) &;
  const AnyTensor& operator[](std::string_view name) const& { return const_cast<Outputs&>(*this)[name]; }
  const AnyTensor& operator[](std::size_t place) const& { return const_cast<Outputs&>(*this)[place]; }
  AnyTensor operator[](std::string_view name) && { return std::move((*this)[name]); }
  AnyTensor operator[](std::size_t place) && { return std::move((*this)[place]); }

  std::size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

struct ExecutorOptions {
  /// How many sets of input shapes and strides keep their plans. The one that was used longest ago goes first.
  std::size_t cached_plans = 32;
};

/// What one pass over memory does, for `Executor::profile`.
struct StepProfile {
  std::string operators;  ///< such as "conv + add + relu"
  std::string name;       ///< of its main node
  ValueType result;
  double microseconds;
};

/// Runs a graph. It optimises it once, and plans the kernels and their memory once for each set of input shapes. Any
/// number of threads may run it at once; they share its weights, and so do its copies.
class Executor {
 public:
  explicit Executor(const Graph& graph, const ExecutorOptions& options = {});
  /// Moving copies too, so that no executor is ever without a model.
  Executor(const Executor&) = default;
  Executor& operator=(const Executor&) = default;

  Outputs operator()(std::span<const NamedInput> inputs) const;
  Outputs operator()(std::initializer_list<NamedInput> inputs) const { return (*this)(as_span(inputs)); }

  /// Writes the outputs that are named into the caller's memory, which may be that of the inputs. After the first run
  /// at these shapes and strides on this thread it allocates nothing. If it throws an Error, no destination has
  /// changed.
  void operator()(std::span<const NamedInput> inputs, std::span<const NamedDestination> outputs) const;
  void operator()(std::initializer_list<NamedInput> inputs, std::initializer_list<NamedDestination> outputs) const {
    (*this)(as_span(inputs), as_span(outputs));
  }

  /// The steps of a run on these inputs, each with its least time over `runs` runs.
  std::vector<StepProfile> profile(std::span<const NamedInput> inputs, int runs = 1) const;
  std::vector<StepProfile> profile(std::initializer_list<NamedInput> inputs, int runs = 1) const {
    return profile(as_span(inputs), runs);
  }

  /// The bytes that a run on these inputs needs for the values between its steps.
  std::size_t arena_bytes(std::span<const NamedInput> inputs) const;
  std::size_t arena_bytes(std::initializer_list<NamedInput> inputs) const { return arena_bytes(as_span(inputs)); }

  /// The optimised graph, whose inputs and outputs are those of the original.
  const Graph& graph() const;
  /// The one that its kernels use on this processor.
  static const char* instruction_set();

 private:
  class Model;

  template <class T>
  static std::span<const T> as_span(std::initializer_list<T> list) {
    return {list.begin(), list.size()};
  }

  std::shared_ptr<Model> model_;
};

}  // namespace weft
