#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "weft/graph/graph.hpp"
#include "weft/quant/quantized_type.hpp"

namespace weft::quant {

/// What an operator sees of a quantized value.
enum class Rule : std::uint8_t {
  direct,          ///< the quantized type
  direct_storage,  ///< the bare integers
  expressed_only,  ///< floats
};

/// A fact of a higher salience replaces one of a lower.
enum class Salience : std::uint8_t { measured = 0, forced = 100, required = 200 };

/// The number of an anchor or a constraint, in the order of creation.
using Id = std::size_t;
inline constexpr Id no_id = ~Id{0};

template <class Value>
struct Fact {
  Value value;
  Salience salience;
  Id source;  ///< the anchor or constraint that stated it

  bool operator==(const Fact&) const = default;
};

struct Metadata {
  /// What the type must cover.
  std::optional<Fact<Range>> range;
  /// The same before outliers were clipped. A type of more than 8 bits covers this instead.
  std::optional<Fact<Range>> unclipped;
  /// For a constant weight, the range of each position along `channel_axis`.
  std::vector<Range> channels;
  std::size_t channel_axis = 0;
  std::optional<Fact<Parameters>> parameters;
  /// Bit `i` rules out candidate `i`.
  std::uint32_t disabled = 0;
  std::optional<QuantizedType> selected;
};

/// An anchor, which is a place where a type may change, or a constraint between anchors.
struct Vertex {
  enum class Kind : std::uint8_t { operand, result, solve_uniform, propagate_explicit_scale };

  Kind kind;
  std::vector<Id> incoming = {}, outgoing = {};
  bool dirty = false;

  // For an anchor:
  ValueId node = no_value;  ///< or `no_value` for an output
  std::string op = {};
  std::size_t position = 0;  ///< of an operand or an output
  ValueId value = no_value;
  DType original = DType::invalid;
  Rule rule = Rule::direct;
  Metadata metadata = {};
  Id cluster = no_id;

  /// Why an anchor takes no candidate, or why a cluster stays float.
  std::string remark = {};

  bool is_anchor() const { return kind == Kind::operand || kind == Kind::result; }
};

class ConstraintGraph {
 public:
  explicit ConstraintGraph(std::vector<Candidate> candidates);

  Id add_operand(ValueId node, std::string op, std::size_t position, ValueId value, DType original);
  Id add_result(ValueId node, std::string op, DType original);

  /// Gives two anchors, and all that are coupled to them, one type.
  void couple(Id a, Id b);
  /// Gives `bias` the product of the scales of `input` and `weight`.
  void propagate_scale(Id input, Id weight, Id bias);

  /// Ranges of equal salience unite.
  void require_range(Id anchor, Range range, Salience salience, std::optional<Range> unclipped = {});
  /// Other parameters of equal salience are an error.
  void require_parameters(Id anchor, const Parameters& parameters, Salience salience);
  void require_channels(Id anchor, std::vector<Range> channels, std::size_t axis);
  void disable(Id anchor, std::uint32_t candidates, std::string reason = {});
  /// Disables the candidates of every other scheme.
  void allow_only(Id anchor, Scheme scheme);
  void set_rule(Id anchor, Rule rule);

  /// Runs the dirty constraints until none is left, and says whether any anchor changed.
  bool propagate(int most_rounds = 1000);

  const Vertex& operator[](Id id) const { return vertices_[id]; }
  std::size_t size() const { return vertices_.size(); }
  const std::optional<QuantizedType>& selected(Id anchor) const { return vertices_[anchor].metadata.selected; }

  /// One line, such as `Operand<conv,1> [-1, 3] salience 0 disabled 0,1,3 int8 axis 0`.
  std::string label(Id id) const;
  /// From left to right, without the constraints that coupling has left empty.
  std::string to_dot() const;

 private:
  Id add(Vertex vertex);
  void add_edge(Id from, Id to);
  void mark_dirty(Id id);
  /// Dirties the anchor's constraints other than `by`.
  void note_change(Id anchor, Id by);
  void merge_parameters(std::optional<Fact<Parameters>>& into, const Fact<Parameters>& fact) const;
  std::optional<QuantizedType> solve(Id cluster);
  bool run_uniform(Id cluster);
  bool run_explicit_scale(Id constraint);

  std::vector<Candidate> candidates_;
  std::vector<Vertex> vertices_;
  std::set<Id> dirty_;
};

}  // namespace weft::quant
