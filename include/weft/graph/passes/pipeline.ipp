#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "weft/graph/passes.hpp"

namespace weft {
namespace detail::pipelines {

using passes::OptionInfo;

/// The options of one pass: those that were given, and otherwise its defaults.
struct Settings {
  std::span<const OptionInfo> known;
  std::span<const passes::Option> given;

  std::string_view text(std::string_view name) const {
    const auto is_named = [&](const auto& option) { return option.name == name; };
    const auto last = std::find_if(given.rbegin(), given.rend(), is_named);
    return last != given.rend() ? last->value : std::find_if(known.begin(), known.end(), is_named)->default_value;
  }
  bool flag(std::string_view name) const { return text(name) != "false"; }
};

inline constexpr OptionInfo target_options[] = {{"version", "1.0", "1.0 or 1.1.draft"},
                                                {"level", "8k", "8k or none"},
                                                {"profiles", "pro_int,pro_fp", "a list of pro_int and pro_fp"},
                                                {"extensions", "",
                                                 "a list of int16, int4, doubleround, inexactround, bf16, fp8e4m3, "
                                                 "fp8e5m2, fft, variable, controlflow, dynamic and "
                                                 "int64"}};
inline constexpr OptionInfo shape_options[] = {{"args", "", "shapes by name or position, as in x:1x3x8x8,arg1:10"}};
inline constexpr OptionInfo fold_options[] = {
    {"aggressive_reduce_constant", "false", "also fold reductions of constants that have other users"},
    {"keep_views", "false", "leave transposes and slices of large constants, so that weights are not copied"}};
inline constexpr OptionInfo narrow_options[] = {
    {"aggressive_rewrite", "false", "narrow every node, although results may change"},
    {"convert_function_boundaries", "false", "narrow the inputs and outputs too"}};
inline constexpr OptionInfo validation_options[] = {
    {"strict_op_spec_alignment", "false",
     "also require each operator's profile or extension, and TOSA's own conditions"},
    {"allow_invalid_op_datatype_combinations", "false", "accept types that no profile or extension lists"}};

template <bool (*Pass)(Graph&)>
bool plain(Graph& graph, const Settings& /*settings*/) {
  return Pass(graph);
}

template <bool (*Pass)(Graph&, const passes::NarrowOptions&)>
bool narrowing(Graph& graph, const Settings& settings) {
  return Pass(graph, {settings.flag("aggressive_rewrite"), settings.flag("convert_function_boundaries")});
}

inline bool attach_target(Graph& graph, const Settings& settings) {
  return passes::attach_target(graph, parse_target(settings.text("version"), settings.text("level"),
                                                   settings.text("profiles"), settings.text("extensions")));
}

inline bool set_input_shapes(Graph& graph, const Settings& settings) {
  return passes::set_input_shapes(graph, settings.text("args"));
}

inline bool normalize_constants(Graph& graph, const Settings& /*settings*/) {
  return passes::normalize_constants(graph);
}

inline bool fold_constants(Graph& graph, const Settings& settings) {
  return passes::fold_constants(graph, {settings.flag("aggressive_reduce_constant"), settings.flag("keep_views")});
}

inline bool validate(Graph& graph, const Settings& settings) {
  const std::vector<std::string> lines = passes::validate(
      graph, {settings.flag("strict_op_spec_alignment"), settings.flag("allow_invalid_op_datatype_combinations")});
  std::string list;
  for (const std::string& line : lines) list.append("\n  ").append(line);
  if (!lines.empty()) fail("validate", "the graph violates its target:", list);
  return false;
}

struct NamedPass {
  passes::PassInfo info;
  bool (*run)(Graph&, const Settings&);
};

inline constexpr NamedPass named_passes[] = {
    {{"attach_target", "stores the device that validate checks against", target_options}, attach_target},
    {{"set_input_shapes", "fixes dynamic extents of the inputs", shape_options}, set_input_shapes},
    {{"normalize_constants", "turns static fills and ranges into constants"}, normalize_constants},
    {{"infer_shapes", "turns known shapes into constants, and those into attributes"}, plain<passes::infer_shapes>},
    {{"make_broadcastable", "gives the operands of elementwise nodes equal ranks"}, plain<passes::make_broadcastable>},
    {{"recognize_batch_norm", "replaces the formula of a batch norm by one node"}, plain<passes::recognize_batch_norm>},
    {{"fold_batch_norm", "folds a batch norm into the convolution or matmul before it"},
     plain<passes::fold_batch_norm>},
    {{"fold_scale_and_shift", "folds constant arithmetic on each channel into the convolution before it"},
     plain<passes::fold_scale_and_shift>},
    {{"use_integer_kernels", "runs what stands between dequantize and quantize on the stored integers"},
     plain<passes::use_integer_kernels>},
    {{"decompose", "turns 1x1 and transposed convolutions into simpler operators"}, plain<passes::decompose>},
    {{"fold_constants", "evaluates nodes of constants, where that saves memory", fold_options}, fold_constants},
    {{"simplify_signs", "drops or simplifies nodes whose operands have known signs"}, plain<passes::simplify_signs>},
    {{"reduce_transposes", "composes transposes, and cancels them across elementwise nodes"},
     plain<passes::reduce_transposes>},
    {{"remove_duplicates", "merges equal nodes and equal constants"}, plain<passes::remove_duplicates>},
    {{"remove_dead", "drops the nodes that no output needs"}, plain<passes::remove_dead>},
    {{"narrow_i64", "turns int64 into int32", narrow_options}, narrowing<passes::narrow_i64>},
    {{"narrow_f64", "turns double into float", narrow_options}, narrowing<passes::narrow_f64>},
    {{"to_signless", "stores unsigned integers as signed ones with the same bits"}, plain<passes::to_signless>},
    {{"validate", "refuses a graph that violates its target, and lists every violation", validation_options}, validate},
    {{"default", "every pass that simplifies a graph, until nothing changes; it never narrows"},
     plain<passes::optimize>}};

inline const NamedPass& pass_named(std::string_view name) {
  std::string names;
  for (const NamedPass& pass : named_passes) {
    if (pass.info.name == name) return pass;
    names.append(names.empty() ? "" : ", ").append(pass.info.name);
  }
  fail("passes", "there is no pass '", name, "'; there are ", names);
}

inline void check_option(const passes::Option& option, const std::vector<const NamedPass*>& pipeline) {
  for (const NamedPass* pass : pipeline) {
    for (const OptionInfo& known : pass->info.options) {
      if (known.name != option.name) continue;
      if (known.is_flag() && !option.value.empty() && option.value != "true" && option.value != "false") {
        fail(pass->info.name, option.name, " must be true or false, not '", option.value, "'");
      }
      return;
    }
  }
  fail("passes", "none of these passes has the option '", option.name, "'");
}

/// The passes that work best while constants have one user each.
inline bool simplify(Graph& graph) {
  constexpr Index most_filled_elements = 4096;  // a larger fill is cheaper as the view that it is
  bool changed = passes::normalize_constants(graph, most_filled_elements);
  changed |= passes::infer_shapes(graph);
  changed |= passes::recognize_batch_norm(graph);
  changed |= passes::fold_constants(graph);
  changed |= passes::fold_batch_norm(graph);
  changed |= passes::simplify_signs(graph);
  changed |= passes::reduce_transposes(graph);
  return changed;
}

}  // namespace detail::pipelines

bool passes::optimize(Graph& graph) {
  Graph result = graph;
  bool changed = remove_dead(result);
  while (detail::pipelines::simplify(result) || remove_duplicates(result)) changed = true;
  graph = std::move(result);
  return changed;
}

std::span<const passes::PassInfo> passes::all_passes() {
  static const std::vector<PassInfo> all = [] {
    std::vector<PassInfo> infos;
    for (const auto& pass : detail::pipelines::named_passes) infos.push_back(pass.info);
    return infos;
  }();
  return all;
}

std::vector<passes::PassReport> passes::run(Graph& graph, std::span<const std::string> names,
                                            std::span<const Option> options) {
  using detail::pipelines::NamedPass;
  std::vector<const NamedPass*> pipeline;
  for (const std::string& name : names) pipeline.push_back(&detail::pipelines::pass_named(name));
  for (const Option& option : options) detail::pipelines::check_option(option, pipeline);

  Graph result = graph;
  std::vector<PassReport> reports;
  for (const NamedPass* pass : pipeline) {
    const std::size_t before = result.size();
    const bool changed = pass->run(result, {pass->info.options, options});
    reports.push_back({std::string(pass->info.name), changed, before, result.size()});
  }
  graph = std::move(result);
  return reports;
}

}  // namespace weft
