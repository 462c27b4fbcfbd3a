#pragma once

#include "weft/graph/passes/fused/attention.hpp"
#include "weft/graph/passes/fused/epilogue.hpp"
#include "weft/graph/passes/fused/gated.hpp"
#include "weft/graph/passes/fused/norm.hpp"
#include "weft/graph/passes/fused/norm_parameters.hpp"
#include "weft/graph/passes/fused/padded_conv.hpp"
#include "weft/graph/passes/fused/small_steps.hpp"
#include "weft/graph/passes/fused/sweep.hpp"
#include "weft/graph/passes/recognize.hpp"

namespace weft::passes {

bool recognize_fused(Graph& graph) {
  using namespace detail::fused;
  constexpr Rule formulas[] = {merge_reshapes,  expand_power,        recognize_norm, absorb_norm_parameter,
                               recognize_gated, recognize_attention, absorb_padding};
  // Moving nodes would pull formulas apart, so that comes second.
  constexpr Rule moves[] = {merge_reshapes, move_before_views};
  const bool recognized = sweep(graph, formulas);
  return sweep(graph, moves) || recognized;
}

}  // namespace weft::passes
