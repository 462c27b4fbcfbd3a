#pragma once

#include <cstddef>
#include <new>
#include <optional>
#include <span>

#include "weft/core/overlap.hpp"
#include "weft/eval/simple_epilogue.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/output.hpp"

// The decisions of one assignment that do not depend on its tree's type, and so are compiled once: what runs where,
// what is shared, and what aliasing forces into a temporary.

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

  void add(const Array& array) { new (arrays + count++) Array(array); }
};

class Schedule {
 public:
  /// Temporaries live until the assignment ends.
  Scratch scratch;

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
    if (occurrence != nullptr && occurrence->result.type != DType::invalid) return occurrence->result;
    const std::size_t rank = producer.shape.size();
    const bool moved = producer.type->prefers_channels_moved_last && producer.shape[1] >= simd::lanes<float>;
    const Array result = temporary(scratch, producer.type->type, producer.shape,
                                   moved ? moving_axis(rank, 1, rank - 1) : natural_order(rank));
    producer.type->run(*this, producer.node, producer.type->target_of(result));
    if (occurrence != nullptr) occurrence->result = result;
    return result;
  }

  /// Makes the producer the next input. The last one that can take the formula as its epilogue is held back.
  WEFT_NOINLINE void add(Inputs& inputs, const Producer& producer) {
    const bool held_back = inputs.may_fuse && producer.shape == inputs.shape && !is_repeated(producer) &&
                           (producer.type->takes_epilogue || inputs.last.type == nullptr);
    if (!held_back) return inputs.add(compute(producer));
    if (inputs.last.type != nullptr) inputs.arrays[inputs.last_input] = compute(inputs.last);
    inputs.last = producer;
    inputs.last_input = inputs.count;
    inputs.add({nullptr, producer.type->type, {}, nullptr});
  }

  /// Makes the positions along one axis the next input.
  WEFT_NOINLINE void add_coordinates(Inputs& inputs, Index given_axis) {
    const std::size_t axis = checked_axis("index", given_axis, inputs.shape.size());
    Dims shape = Dims::filled(inputs.shape.size() - axis, 1);
    shape[0] = inputs.shape[axis];
    const Array positions = temporary(scratch, DType::int64, shape);
    auto next = simd::lane_numbers<Index>();
    for (Index at = 0; at < shape[0]; at += simd::lanes<Index>, next = next + simd::splat(simd::lanes<Index>)) {
      simd::store(positions.as<Index>() + at, next);  // scratch comes in whole cache lines
    }
    inputs.add(positions);
  }

  /// Writes the formula to `out`, as if all inputs were read first.
  WEFT_NOINLINE void write(const Array& out, const Formula& formula, Inputs& inputs, const SumOfInputs& sum) {
    const std::span<Array> arrays(inputs.arrays, inputs.count);
    const bool fuses = inputs.last.type != nullptr && (inputs.last.type->takes_epilogue || formula.run == nullptr);
    if (inputs.last.type != nullptr && !fuses) arrays[inputs.last_input] = compute(inputs.last);

    // Either the inputs that would be overwritten too early are saved, or the result is, whichever is less.
    Index endangered = 0;
    for (const Array& input : arrays) endangered += is_endangered(input, out) ? input.count() : 0;
    if (endangered > out.count()) {
      const Array staged = temporary(scratch, out.type, out.shape());
      if (!fuses) inputs.last = {};
      write(staged, formula, inputs, sum);
      return copy_with(formula, out, staged);
    }
    for (Array& input : arrays) {
      if (endangered == 0 || !is_endangered(input, out)) continue;
      const Array saved = temporary(scratch, input.type, input.shape());
      copy_with(formula, saved, input);
      input = saved;
    }

    const Source source = {formula, arrays, out.type};
    if (fuses) {
      const std::optional<SimpleEpilogue> simple = sum.around(inputs.last_input);
      inputs.last.type->run(*this, inputs.last.node, {out, source, inputs.last_input, simple ? &*simple : nullptr});
    } else {
      map(out, source);
    }
  }

  /// Calls `kernel(target)`, by way of a temporary if it would overwrite one of `operands` while reading them.
  template <class T, class Kernel>
  void run_apart(const Target& target, std::span<const Array> operands, bool works_in_place, const Kernel& kernel) {
    if (!overwrites(target.out, operands, works_in_place)) return kernel(target);
    const Array staged = temporary(scratch, dtype_v<T>, target.out.shape());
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

  static bool is_endangered(const Array& input, const Array& out) {
    return input.data != nullptr && may_overlap(out, input) && !same_elements(out, input);
  }

  WEFT_NOINLINE static bool overwrites(const Array& out, std::span<const Array> operands, bool works_in_place) {
    bool overlap = false;
    for (const Array& operand : operands)
      overlap |= works_in_place ? is_endangered(operand, out) : may_overlap(out, operand);
    return overlap;
  }

  static void copy_with(const Formula& formula, const Array& to, const Array& from) {
    map(to, {{nullptr, nullptr, formula.copiers, formula.cycles}, {&from, 1}, from.type});
  }

  Occurrence* occurrences_ = nullptr;
};

}  // namespace weft::detail::inline WEFT_ISA
