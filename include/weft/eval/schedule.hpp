#pragma once

#include <cstddef>
#include <new>
#include <optional>
#include <span>
#include <utility>

#include "weft/core/overlap.hpp"
#include "weft/eval/observer.hpp"
#include "weft/eval/row_program.hpp"
#include "weft/eval/simple_epilogue.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/output.hpp"
#include "weft/rewrite/align_ranks.hpp"

// The decisions of one assignment that do not depend on its tree's type, and so are compiled once: what runs where,
// what is shared, and what aliasing forces into a temporary. All work passes through `loop`, `reduce` and
// `run_apart`, which run it, record it for row fusion, or only tell an observer.

namespace weft::detail::inline WEFT_ISA {

class Schedule;

/// What the schedule knows of one type of subtree that is computed apart from the fused loop.
struct ProducerType {
  void (*run)(Schedule& schedule, const void* node, const Target& target);
  bool (*same)(const void* a, const void* b);
  Target (*target_of)(const Array& out);
  DType type;
  bool takes_epilogue;
  bool prefers_channels_moved_last;
  bool follows_rows;
};

struct Producer {
  const ProducerType* type = nullptr;
  const void* node = nullptr;
  Dims shape;
};

/// A formula's inputs while they are collected.
struct Inputs {
  Array* arrays;
  const Dims& shape;  ///< at which the formula is computed
  bool may_fuse;      ///< whether a producer of that shape may be left to run last, into the formula
  std::size_t count = 0;
  Producer last = {};
  std::size_t last_input = 0;
  Dims last_order = {};  ///< how that producer is permuted on its way into the formula; empty if it is not

  void add(const Array& array) { new (arrays + count++) Array(array); }
};

class Schedule {
 public:
  /// Temporaries live until the assignment ends.
  Scratch scratch;
  Observer* const observer;
  /// While it is set, loops and reductions become its steps.
  RowProgram* rows = nullptr;

  explicit Schedule(const void* root, Observer* listener = nullptr) : observer(listener), node_(root) {}

  /// Uninitialised, with the axes lying in memory in `order`. It is for the values of `node`, if that is not null.
  WEFT_NOINLINE Array temporary(const void* node, DType type, const Dims& shape, const Dims& order = {}) {
    const Dims stored = order.size() == 0 ? shape : permuted(shape, order);
    Array array = observer != nullptr || rows != nullptr ? unbacked_.take(type, stored)
                                                         : detail::temporary(scratch, type, stored);
    if (order.size() != 0) array = array.permute(inverse_order(order));
    if (observer != nullptr) observer->temporary(node, array, rows != nullptr);
    return array;
  }

  /// A copy that lasts until the assignment ends.
  template <class Term>
  WEFT_INLINE const Term& kept(const Term& term) {
    return *new (scratch.take<Term>(1)) Term(term);
  }

  /// The term, or a copy that lasts until the recorded steps have run.
  template <class Term>
  WEFT_INLINE const Term& lasting(const Term& term) {
    return rows == nullptr ? term : kept(term);
  }

  /// Records one occurrence of a producer. False if an equal one has occurred before.
  bool note(const Producer& producer) {
    if (Occurrence* earlier = find(producer)) {
      earlier->repeated = true;
      return false;
    }
    occurrences_ = new (scratch.take<Occurrence>(1)) Occurrence{producer, {}, false, occurrences_};
    return true;
  }

  bool is_repeated(const Producer& producer) const {
    const Occurrence* occurrence = find(producer);
    return occurrence != nullptr && occurrence->repeated;
  }

  /// The producer's values in a temporary. One that is repeated runs only the first time.
  WEFT_NOINLINE Array compute(const Producer& producer) {
    Occurrence* occurrence = find(producer);
    if (occurrence != nullptr && occurrence->result.type != DType::invalid) {
      if (observer != nullptr) observer->reuses(producer.node, occurrence->result);
      return occurrence->result;
    }
    // What does not follow the rows runs whole, and now.
    const bool in_blocks = rows != nullptr && producer.type->follows_rows && rows->blocks.cover(producer.shape);
    RowProgram* const outer_rows = std::exchange(rows, in_blocks ? rows : nullptr);
    const void* const outer_node = std::exchange(node_, producer.node);
    const std::size_t rank = producer.shape.size();
    const bool moved =
        !in_blocks && producer.type->prefers_channels_moved_last && producer.shape[1] >= simd::lanes<float>;
    const Array result =
        temporary(producer.node, producer.type->type, producer.shape, moved ? moving_axis(rank, 1, rank - 1) : Dims{});
    producer.type->run(*this, producer.node, producer.type->target_of(result));
    rows = outer_rows;
    node_ = outer_node;
    if (occurrence != nullptr) occurrence->result = result;
    return result;
  }

  /// The values of `node`, a formula of one input, in a temporary.
  WEFT_NOINLINE Array hoisted(const void* node, const Formula& formula, const Array& input) {
    RowProgram* const outer_rows = std::exchange(rows, nullptr);
    const void* const outer_node = std::exchange(node_, node);
    if (observer != nullptr) observer->hoists(node);
    const Array result = temporary(node, input.type, input.shape());
    loop(result, {formula, {&input, 1}, input.type});
    rows = outer_rows;
    node_ = outer_node;
    return result;
  }

  /// Makes the producer the next input. The last one that can take the formula as its epilogue is held back.
  WEFT_NOINLINE void add(Inputs& inputs, const Producer& producer) {
    const bool held_back = inputs.may_fuse && rows == nullptr && producer.shape == inputs.shape &&
                           !is_repeated(producer) && (producer.type->takes_epilogue || inputs.last.type == nullptr);
    if (!held_back) return inputs.add(compute(producer));
    if (inputs.last.type != nullptr) compute_held_back(inputs);
    inputs.last = producer;
    inputs.last_input = inputs.count;
    inputs.add({nullptr, producer.type->type, {}, nullptr});
  }

  /// Appends the inputs of a formula that is transposed. They follow those of `inputs` already, and `below` has them.
  WEFT_NOINLINE void add_permuted(Inputs& inputs, const Inputs& below, const Dims& order) {
    const std::span<Array> arrays(below.arrays, below.count);
    permute_inputs(arrays, order);
    if (below.last.type != nullptr) {
      const Dims net = below.last_order.size() == 0 ? order : composed_order(below.last_order, order);
      inputs.last = below.last;
      inputs.last_input = inputs.count + below.last_input;
      inputs.last_order = is_natural_order(net) ? Dims{} : net;
    }
    inputs.count += below.count;
    if (observer != nullptr) observer->transposes(arrays, below.last.type != nullptr && inputs.last_order.size() != 0);
  }

  /// Makes the positions along one axis the next input.
  WEFT_NOINLINE void add_coordinates(Inputs& inputs, Index given_axis) {
    const std::size_t axis = checked_axis("index", given_axis, inputs.shape.size());
    Dims shape = Dims::filled(inputs.shape.size() - axis, 1);
    shape[0] = inputs.shape[axis];
    const Array positions = detail::temporary(scratch, DType::int64, shape);
    if (observer != nullptr) observer->temporary(nullptr, positions, false);
    auto next = simd::lane_numbers<Index>();
    for (Index at = 0; at < shape[0]; at += simd::lanes<Index>, next = next + simd::splat(simd::lanes<Index>)) {
      simd::store(positions.as<Index>() + at, next);  // scratch comes in whole cache lines
    }
    inputs.add(positions);
  }

  /// Writes the formula to `out`, as if all inputs were read first. Without `MayHoldBack`, no producer has been.
  template <bool MayHoldBack>
  WEFT_NOINLINE void write(const Array& out, const Formula& formula, Inputs& inputs, const SumOfInputs& sum) {
    const std::span<Array> arrays(inputs.arrays, inputs.count);
    if (rows != nullptr) return loop(out, {formula, arrays, out.type});
    const bool is_held_back = MayHoldBack && inputs.last.type != nullptr;
    const bool fuses = is_held_back && (inputs.last.type->takes_epilogue || formula.run == nullptr);
    if (is_held_back && !fuses) compute_held_back(inputs);
    if (is_held_back && inputs.last_order.size() != 0) {
      // The kernel keeps its epilogue if the destination and the other inputs are permuted instead.
      const Dims back = inverse_order(std::exchange(inputs.last_order, {}));
      permute_inputs(arrays, back);
      return write<MayHoldBack>(out.permute(back), formula, inputs, sum);
    }

    // Either the inputs that would be overwritten too early are saved, or the result is, whichever is less.
    Index endangered = 0;
    for (const Array& input : arrays) endangered += is_endangered(input, out) ? input.count() : 0;
    if (endangered > out.count()) {
      const Array staged = temporary(nullptr, out.type, out.shape());
      write<MayHoldBack>(staged, formula, inputs, sum);
      return copy_with(formula, out, staged);
    }
    if (endangered > 0) save_endangered(formula, out, arrays);

    const Source source = {formula, arrays, out.type};
    if (fuses) {
      const std::optional<SimpleEpilogue> simple = sum.around(inputs.last_input);
      inputs.last.type->run(*this, inputs.last.node, {out, source, inputs.last_input, simple ? &*simple : nullptr});
    } else {
      loop(out, source);
    }
  }

  WEFT_NOINLINE void loop(const Array& out, const Source& source) {
    if (observer != nullptr) return observer->loop(node_, out, source.inputs);
    if (rows != nullptr) return rows->add(scratch, {out, out.shape(), source});
    map(out, source);
  }

  /// `step` is the reduction of `node`.
  WEFT_NOINLINE void reduce(const void* node, const RowStep& step, const Copiers& copiers) {
    if (observer != nullptr) return observer->kernel(node, node_, step.out, false);
    if (rows != nullptr) return rows->add(scratch, step);
    if (!overwrites(step.out, step.source.inputs, false))
      return step.reduction->run(step.op, step.out, step.shape, step.source);
    const Array staged = temporary(nullptr, step.out.type, step.out.shape());
    step.reduction->run(step.op, staged, step.shape, step.source);
    copy_with({nullptr, nullptr, &copiers, step.source.formula.cycles}, step.out, staged);
  }

  /// Calls `kernel(target)`, by way of a temporary if it would overwrite one of `operands` while reading them.
  template <class T, class Kernel>
  void run_apart(const void* node, const Target& target, std::span<const Array> operands, bool works_in_place,
                 const Kernel& kernel) {
    if (observer != nullptr) return observer->kernel(node, node_, target.out, target.epilogue.formula.run != nullptr);
    if (!overwrites(target.out, operands, works_in_place)) return kernel(target);
    const Array staged = temporary(nullptr, dtype_v<T>, target.out.shape());
    kernel(target_of<T>(staged));
    deliver(target, staged);
  }

 private:
  struct Occurrence {
    Producer producer;
    Array result;
    bool repeated;
    Occurrence* earlier;
  };

  Occurrence* find(const Producer& producer) const {
    Occurrence* occurrence = occurrences_;
    while (occurrence != nullptr && !(occurrence->producer.type == producer.type &&
                                      producer.type->same(occurrence->producer.node, producer.node))) {
      occurrence = occurrence->earlier;
    }
    return occurrence;
  }

  WEFT_NOINLINE void compute_held_back(Inputs& inputs) {
    const Array result = compute(std::exchange(inputs.last, {}));
    const Dims order = std::exchange(inputs.last_order, {});
    inputs.arrays[inputs.last_input] = order.size() == 0 ? result : result.permute(order);
  }

  /// It passes over the placeholder of a producer that is held back.
  WEFT_NOINLINE static void permute_inputs(std::span<Array> inputs, const Dims& order) {
    for (Array& input : inputs) {
      if (input.rank() > 0) input = with_rank(input, order.size()).permute(order);
    }
  }

  WEFT_NOINLINE static bool is_endangered(const Array& input, const Array& out) {
    return input.data != nullptr && may_overlap(out, input) && !same_elements(out, input);
  }

  WEFT_NOINLINE static bool overwrites(const Array& out, std::span<const Array> operands, bool works_in_place) {
    bool overlap = false;
    for (const Array& operand : operands)
      overlap |= works_in_place ? is_endangered(operand, out) : may_overlap(out, operand);
    return overlap;
  }

  [[gnu::cold]] WEFT_NOINLINE void save_endangered(const Formula& formula, const Array& out, std::span<Array> inputs) {
    for (Array& input : inputs) {
      if (!is_endangered(input, out)) continue;
      const Array saved = temporary(nullptr, input.type, input.shape());
      copy_with(formula, saved, input);
      input = saved;
    }
  }

  WEFT_NOINLINE void copy_with(const Formula& formula, const Array& to, const Array& from) {
    loop(to, {{nullptr, nullptr, formula.copiers, formula.cycles}, {&from, 1}, from.type});
  }

  Occurrence* occurrences_ = nullptr;
  const void* node_;  ///< whose values are being written
  UnbackedArrays unbacked_;
};

}  // namespace weft::detail::inline WEFT_ISA
