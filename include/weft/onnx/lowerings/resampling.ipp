#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace resampling_ops {

/// A list that may be left out or empty.
inline Value if_given(Call& call, std::size_t place) {
  const Value list = call.optional(place);
  if (!list || list.shape().product() == 0) return {};
  if (list.rank() != 1 || list.extent(0) > 2 * static_cast<Index>(max_rank))
    refuse("input ", place, " must be a short list, but is ", list.result());
  return list;
}

inline Value resized(Call& call, Attributes attributes, Value scales, Value sizes, Value region) {
  const Value x = call[0];
  if (!scales == !sizes) refuse("it needs either scales or sizes");
  const Integers axes = call.integers("axes", counting(0, x.rank()));
  const std::string_view fit = call.text("keep_aspect_ratio_policy", "stretch");
  const KnownIntegers wanted = sizes && fit == "stretch" ? known(sizes) : KnownIntegers{};
  ValueType result = x.result();
  for (std::size_t place = 0; place < axes.size(); ++place) {
    result.shape[static_cast<std::size_t>(x.axis(axes[place]))] =
        place < wanted.size() ? wanted[place].value_or(dyn) : dyn;
  }
  attributes.set("axes", axes);
  attributes.set("fit", fit);
  attributes.set("mode", call.text("mode", "nearest"));
  return make_late("resize", {x}, attributes, {{"scales", scales}, {"sizes", sizes}, {"region", region}}, result);
}

/// Resize was the same in opset 10.
inline Value upsample(Call& call) {
  const Value scales = call.optional(1) ? if_given(call, 1) : call.constant("scales");
  return resized(call, {{"coordinates", "asymmetric"}, {"rounding", "by_scale"}}, scales, {}, {});
}

inline Value resize(Call& call) {
  if (call.opset < 11) return upsample(call);
  const std::string_view coordinates = call.text("coordinate_transformation_mode", "half_pixel");
  const Attributes attributes = {{"coordinates", coordinates},
                                 {"rounding", call.text("nearest_mode", "round_prefer_floor")},
                                 {"cubic", call.real("cubic_coeff_a", -0.75)},
                                 {"antialias", call.flag("antialias")},
                                 {"exclude_outside", call.flag("exclude_outside")},
                                 {"outside", call.real("extrapolation_value", 0)}};
  return resized(call, attributes, if_given(call, 2), if_given(call, 3),
                 coordinates == "tf_crop_and_resize" ? if_given(call, 1) : Value());
}

inline Value affine_grid(Call& call) {
  const Value theta = call.of_rank(0, 3, 3), size = call.required_list(1, "");
  const Index axes = length_of(size) - 2;
  if ((axes != 2 && axes != 3) || !may_equal(theta.shape(), Dims{dyn, axes, axes + 1}))
    refuse("theta ", theta.result(), " does not fit the size");
  const bool corners = call.flag("align_corners");
  const auto column = [&](Index number) { return theta.at(2, number).unsqueeze(counting(1, axes + 1)); };
  Value grid = column(axes);
  for (Index axis = 0; axis < axes; ++axis) {
    const Value count = size.at(0, axis + 2);
    const Value twice = positions(count).cast(theta.type()) * 2, extent = count.cast(theta.type());
    const Value place = (corners ? twice / (extent - 1).with("maximum", extent.number(1)) : (twice + 1) / extent) - 1;
    grid = grid + column(axes - 1 - axis) * place.along(axis + 1, axes + 2);
  }
  return grid;
}

/// One axis of GridSample's input.
struct SampledAxis {
  Value extent;
  std::string_view padding;
  bool corners;

  struct Tap {
    Value index, weight;
    Value is_inside;  ///< left out unless the padding is zeros
  };

  Value inside(Value place) const {
    if (padding == "reflection") {
      const double low = corners ? 0 : -0.5;
      const Value span = corners ? (extent - 1).with("maximum", extent.number(1)) : extent;
      place = span - ((place - low).with("mod", span * 2) - span).apply("abs") + low;
    }
    return make("clamp", {place, place.number(0), extent - 1});
  }

  Tap tap(Value place, Value weight) const {
    const Value kept = inside(place);
    return {kept.cast(DType::int64), weight, padding == "zeros" ? kept.with("equal", place) : Value()};
  }

  std::vector<Tap> taps(Value coordinate, std::string_view mode) const {
    Value place = corners ? (coordinate + 1) * 0.5 * (extent - 1) : ((coordinate + 1) * extent - 1) * 0.5;
    const bool is_cubic = mode.ends_with("cubic");
    if (padding != "zeros" && !is_cubic) place = inside(place);
    if (mode == "nearest") return {tap(place.apply("roundeven"), {})};
    const Value low = place.apply("floor"), after = place - low, before = after.number(1) - after;
    if (!is_cubic) return {tap(low, before), tap(low + 1, after)};
    // Keys' kernel with a = -0.75.
    const auto inner = [](Value t) { return (t * 1.25 - 2.25) * t * t + 1; };
    const auto outer = [](Value t, Value rest) { return t * rest * rest * -0.75; };
    return {tap(low - 1, outer(after, before)), tap(low, inner(after)), tap(low + 1, inner(before)),
            tap(low + 2, outer(before, after))};
  }
};

inline Value grid_sample(Call& call) {
  const Index rank = call.of_rank(0, 3).rank(), axes = rank - 2;
  if (axes > 3) call.unsupported("with more than 3 spatial axes");
  const DType type = computed_in(promote(call[0].type(), call.of_rank(1, rank, rank).type()));
  const Value grid = call[1].cast(type);
  if (!may_equal(grid.extent(-1), axes)) refuse("grid ", grid.result(), " does not fit ", call[0].result());
  const Value pixels =
      call[0].permute(listed(moving_axis(static_cast<std::size_t>(rank), 1, static_cast<std::size_t>(rank - 1))));
  const Value images = positions(extent_of(pixels, 0)).along(0, rank - 1);
  const std::string_view mode = call.text("mode", "linear");
  std::vector<std::vector<SampledAxis::Tap>> taps;
  std::size_t combinations = 1;
  for (Index axis = 0; axis < axes; ++axis) {
    const SampledAxis sampled{as_scalar(extent_of(pixels, axis + 1)).cast(type), call.text("padding_mode", "zeros"),
                              call.flag("align_corners")};
    taps.push_back(sampled.taps(grid.at(-1, axes - 1 - axis), mode));
    combinations *= taps.back().size();
  }
  Value sum;
  for (std::size_t combination = 0; combination < combinations; ++combination) {
    std::vector<Value> operands = {pixels, images};
    Value weight, is_inside;
    for (std::size_t axis = 0, rest = combination; axis < taps.size(); rest /= taps[axis++].size()) {
      const SampledAxis::Tap& tap = taps[axis][rest % taps[axis].size()];
      operands.push_back(tap.index);
      weight = weight ? weight * tap.weight : tap.weight;
      is_inside = is_inside ? is_inside.with("logical_and", tap.is_inside) : tap.is_inside;
    }
    Value term = make("gather", operands, {{"axes", counting(0, rank - 1)}, {"place", 0}});
    if (weight) term = term * weight.unsqueeze({rank - 1});
    if (is_inside) term = choose(is_inside.unsqueeze({rank - 1}), term, term.number(0));
    sum = sum ? sum + term : term;
  }
  return sum.cast(call[0].type())
      .permute(listed(moving_axis(static_cast<std::size_t>(rank), static_cast<std::size_t>(rank - 1), 1)));
}

}  // namespace resampling_ops

std::span<const Lowering> resampling_lowerings() {
  using namespace resampling_ops;
  static constexpr Lowering table[] = {
      {"AffineGrid", 2, 2, affine_grid, "align_corners"},
      {"GridSample", 2, 2, grid_sample,
       "align_corners mode=nearest|linear|cubic|bilinear|bicubic padding_mode=zeros|border|reflection", "",
       "1 to 3 spatial axes"},
      {"Resize", 2, 4, resize,
       "antialias axes coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
       "align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize cubic_coeff_a exclude_outside "
       "extrapolation_value keep_aspect_ratio_policy=stretch|not_larger|not_smaller mode=nearest|linear|cubic "
       "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil",
       "", "a resized extent is at most 2^22"},
      {"Upsample", 1, 2, upsample, "mode=nearest|linear scales", "", "", 7},
  };
  return table;
}

}  // namespace weft::detail::onnx
