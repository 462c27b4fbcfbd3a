#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/graph/graph.hpp"
#include "weft/rewrite/rules/target.hpp"
#include "weft/rewrite/rules/validation.hpp"

// Each pass says whether it changed the graph. If it refuses, it throws and the graph stays as it was.

namespace weft::passes {

struct FoldOptions {
  bool aggressive_reduce_constant = false;
  /// Leaves views of large constants, which cost the executor nothing, so that weights are not copied.
  bool keep_views = false;
};

struct NarrowOptions {
  /// Narrows every node, although results may then differ. Integer constants saturate.
  bool aggressive_rewrite = false;
  /// Narrows the inputs and outputs too, which otherwise keep their types and gain casts.
  bool convert_function_boundaries = false;
};

bool attach_target(Graph& graph, const Target& target = {});
/// `args` lists shapes by name or position: "x:1x3x8x8,arg1:10".
bool set_input_shapes(Graph& graph, std::string_view args);
/// Leaves fills and ranges of more than `most_elements`.
bool normalize_constants(Graph& graph, Index most_elements = INT64_MAX);
bool infer_shapes(Graph& graph);
bool make_broadcastable(Graph& graph);
bool recognize_batch_norm(Graph& graph);
bool fold_batch_norm(Graph& graph);
/// Folds a constant multiply, add or subtract for each channel into the convolution before it.
bool fold_scale_and_shift(Graph& graph);
/// Runs what stands between dequantize and quantize nodes on the stored integers, where there are kernels for that.
bool use_integer_kernels(Graph& graph);
bool decompose(Graph& graph);
bool fold_constants(Graph& graph, const FoldOptions& options = {});
bool reduce_transposes(Graph& graph);
bool simplify_signs(Graph& graph);
bool remove_duplicates(Graph& graph);
bool remove_dead(Graph& graph);
bool narrow_i64(Graph& graph, const NarrowOptions& options = {});
bool narrow_f64(Graph& graph, const NarrowOptions& options = {});
bool to_signless(Graph& graph);

/// What `attach_target` stored, if anything.
std::optional<Target> target_of(const Graph& graph);

/// Every violation of the graph's target, or of the default one, each as a line that names the node.
std::vector<std::string> validate(const Graph& graph, const ValidationOptions& options = {});

/// The default pipeline. It never narrows, and only its batch norm passes may change rounding.
bool optimize(Graph& graph);

/// An option of a named pass, as text.
struct OptionInfo {
  std::string_view name;
  /// "false" for a flag, which also takes "true" or an empty value.
  std::string_view default_value;
  std::string_view description;

  bool is_flag() const { return default_value == "false"; }
};

struct PassInfo {
  std::string_view name;
  std::string_view description;
  std::span<const OptionInfo> options = {};
};

/// Every pass in the usual order, and then "default", which is `optimize`.
std::span<const PassInfo> all_passes();

struct Option {
  std::string name, value;
};

struct PassReport {
  std::string name;
  bool changed = false;
  std::size_t nodes_before = 0, nodes_after = 0;
};

/// Runs passes by name. Each option goes to every one of them that has it. An unknown name, or an option that none of
/// them has, is refused before anything runs. "validate" refuses a graph that has violations, and lists them all.
std::vector<PassReport> run(Graph& graph, std::span<const std::string> names, std::span<const Option> options = {});

}  // namespace weft::passes
