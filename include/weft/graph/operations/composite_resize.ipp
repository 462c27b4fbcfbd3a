#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <vector>

#include "weft/graph/operations/composite_builder.hpp"
#include "weft/graph/operations/rules.hpp"

// "resize" is ONNX's Resize. The common forms go to the upsampling kernels, and the others gather along one axis at a
// time, by tables of positions and weights.

namespace weft::detail {
namespace resize_rules {

using compose::Value;

/// The tables grow with the extents.
inline constexpr Index largest_extent = Index{1} << 22;

struct Axis {
  Index number, input, output = dyn;
  double scale = 1;
  /// The output's extent before it is rounded.
  double length = 0;
  double start = 0, stop = 1;
  /// Whether the scale is exactly output / input.
  bool by_size = false;
  bool is_nearest = false;

  bool is_kept() const { return output == input && scale == 1 && start == 0 && stop == 1; }

  double unscaled(double place) const {
    if (by_size) return place * static_cast<double>(input) / length;
    // A scale is a float, in which 11 / 1.1 is 10. In double it is a little less, which is the element before.
    return is_nearest ? static_cast<float>(place / scale) : place / scale;
  }

  double source(const std::string& coordinates, Index position) const {
    const auto place = static_cast<double>(position), last = static_cast<double>(input - 1);
    const auto gaps = static_cast<double>(output - 1);
    if (coordinates == "asymmetric") return unscaled(place);
    if (coordinates == "tf_half_pixel_for_nn") return unscaled(place + 0.5);
    if (coordinates == "align_corners") return output == 1 ? 0 : place * last / gaps;
    if (coordinates == "tf_crop_and_resize") {
      return output == 1 ? (start + stop) * last / 2 : start * last + place * (stop - start) * last / gaps;
    }
    if (coordinates == "pytorch_half_pixel" && output == 1) return 0;
    const double centring =
        coordinates == "half_pixel_symmetric" ? (last + 1) / 2 * (1 - static_cast<double>(output) / length) : 0;
    return centring + unscaled(place + 0.5) - 0.5;
  }

  Index clamped(double place) const {
    return static_cast<Index>(std::clamp(place, 0.0, static_cast<double>(input - 1)));
  }
};

inline void require_choice(const Attributes& attributes, std::string_view name,
                           std::initializer_list<std::string_view> choices) {
  const std::string& given = attributes.text(name);
  if (std::find(choices.begin(), choices.end(), given) == choices.end())
    fail("resize", name, " cannot be '", given, "'");
}

inline void settle_output(Axis& axis, const std::string& fit, bool has_sizes) {
  const auto input = static_cast<double>(axis.input);
  if (!axis.by_size) axis.length = axis.scale * input;
  // ONNX's shape inference multiplies in float, where 10 * 0.7 is 7.
  const double output =
      axis.by_size ? axis.length
                   : std::floor(has_sizes && fit != "stretch" ? axis.length + 0.5 : static_cast<float>(axis.length));
  if (output != input && (!(output <= largest_extent) || axis.input > largest_extent || axis.input == 0)) {
    fail("resize", "cannot resize an extent of ", axis.input, " to ", output, "; the limit is ", largest_extent);
  }
  axis.output = static_cast<Index>(output);
}

/// The output of an axis is `dyn` where it depends on an extent that is.
inline std::vector<Axis> axes_of(const Attributes& attributes, const Dims& shape) {
  const auto numbers = field_of<Dims>("resize", attributes, "axes");
  checked_axes("resize", numbers, shape.size());
  const Reals &scales = attributes.reals("scales"), &region = attributes.reals("region");
  const Integers& sizes = attributes.integers("sizes");
  const std::string& fit = attributes.text("fit");
  const std::size_t count = numbers.size();
  if (scales.size() + sizes.size() != count || (!scales.empty() && !sizes.empty()))
    fail("resize", "needs ", count, " scales or as many sizes");
  if (!region.empty() && region.size() != 2 * count) fail("resize", "the region needs ", 2 * count, " numbers");
  std::vector<Axis> axes;
  for (std::size_t place = 0; place < count; ++place) {
    const std::size_t number = checked_axis("resize", numbers[place], shape.size());
    Axis axis{static_cast<Index>(number), shape[number]};
    if (!region.empty()) axis.start = region[place], axis.stop = region[count + place];
    if (!std::isfinite(axis.start) || !std::isfinite(axis.stop)) fail("resize", "the region must be finite");
    if (sizes.empty() ? !(scales[place] > 0 && std::isfinite(scales[place])) : sizes[place] < 0)
      fail("resize", "scales must be positive, and sizes not negative");
    axis.is_nearest = attributes.text("mode") == "nearest";
    axis.by_size = !sizes.empty() && fit == "stretch";
    axis.length = sizes.empty() ? 0 : static_cast<double>(sizes[place]);
    axis.scale = sizes.empty() ? scales[place] : (axis.input == 0 ? 1 : axis.length / static_cast<double>(axis.input));
    if (axis.by_size) axis.output = sizes[place];
    axes.push_back(axis);
  }
  if (!sizes.empty() && fit != "stretch") {
    if (std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.input == dyn; })) return axes;
    double common = axes[0].scale;
    for (const Axis& axis : axes)
      common = fit == "not_larger" ? std::min(common, axis.scale) : std::max(common, axis.scale);
    for (Axis& axis : axes) axis.scale = common;
  }
  for (Axis& axis : axes) {
    if (!axis.by_size && axis.scale == 1) {
      axis.output = axis.input;
      axis.length = static_cast<double>(axis.input);
    } else if (axis.input != dyn && axis.output != axis.input) {
      settle_output(axis, fit, !sizes.empty());
    }
  }
  return axes;
}

inline ValueType infer(const Attributes& attributes, Types x) {
  require_choice(attributes, "mode", {"nearest", "linear", "cubic"});
  require_choice(attributes, "fit", {"stretch", "not_larger", "not_smaller"});
  require_choice(attributes, "rounding", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "by_scale"});
  require_choice(attributes, "coordinates",
                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                  "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  ValueType result = x[0];
  for (const Axis& axis : axes_of(attributes, x[0].shape))
    result.shape[static_cast<std::size_t>(axis.number)] = axis.output;
  return result;
}

inline Integers nearest_positions(const Attributes& attributes, const Axis& axis) {
  std::string rounding = attributes.text("rounding");
  if (rounding == "by_scale") rounding = axis.scale < 1 ? "ceil" : "floor";
  Integers positions;
  for (Index position = 0; position < axis.output; ++position) {
    const double place = axis.source(attributes.text("coordinates"), position);
    const double shifted =
        place + (rounding == "round_prefer_ceil" ? 0.5 : (rounding == "round_prefer_floor" ? -0.5 : 0));
    positions.push_back(axis.clamped(rounding == "floor" || rounding == "round_prefer_ceil" ? std::floor(shifted)
                                                                                            : std::ceil(shifted)));
  }
  return positions;
}

/// A triangle, or Keys' cubic with the parameter `a`.
inline double weight_at(double distance, bool is_cubic, double a) {
  if (!is_cubic) return std::max(0.0, 1 - distance);
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

inline Value interpolated(const Attributes& attributes, const Axis& axis, Value x) {
  const bool is_cubic = attributes.text("mode") == "cubic", excludes = attributes.flag("exclude_outside");
  const double squeeze = attributes.flag("antialias") ? std::min(axis.scale, 1.0) : 1, a = attributes.real("cubic");
  const auto reach = static_cast<Index>(std::ceil((is_cubic ? 2 : 1) / squeeze));
  Integers positions;
  Reals weights;
  for (Index position = 0; position < axis.output; ++position) {
    const double place = axis.source(attributes.text("coordinates"), position);
    double total = 0;
    for (Index tap = 1 - reach; tap <= reach; ++tap) {
      const double source = std::floor(place) + static_cast<double>(tap);
      positions.push_back(axis.clamped(source));
      const bool is_left_out = excludes && static_cast<double>(positions.back()) != source;
      total += weights.emplace_back(is_left_out ? 0 : weight_at(std::abs(source - place) * squeeze, is_cubic, a));
    }
    for (auto& weight : std::span(weights).last(static_cast<std::size_t>(2 * reach))) weight /= total;
  }
  const Value all_positions = x.builder().integers(positions).reshape({axis.output, 2 * reach});
  const Value all_weights = x.builder().reals(x.type(), weights).reshape({axis.output, 2 * reach});
  if (reach > 2) {
    const Value terms =
        x.gather(axis.number, all_positions) * all_weights.unsqueeze(compose::counting(2, x.rank() - axis.number + 1));
    return terms.reduce("sum", {axis.number + 1}, false);
  }
  Value sum;
  for (Index tap = 0; tap < 2 * reach; ++tap) {
    const Value term =
        x.gather(axis.number, all_positions.at(1, tap)) * all_weights.at(1, tap).along(axis.number, x.rank());
    sum = sum ? sum + term : term;
  }
  return sum;
}

inline Value with_outside_filled(const Attributes& attributes, const Axis& axis, Value x) {
  Integers outside;
  for (Index position = 0; position < axis.output; ++position) {
    const double place = axis.source("tf_crop_and_resize", position);
    outside.push_back(place < 0 || place > static_cast<double>(axis.input - 1) ? 1 : 0);
  }
  const Value mask = x.builder().integers(outside).cast(DType::boolean).along(axis.number, x.rank());
  return choose(mask, x.number(attributes.real("outside")), x);
}

/// Left out unless a kernel gives the same result. `axes` are those that change.
inline Value by_kernel(const Attributes& attributes, const std::vector<Axis>& axes, Value x) {
  const std::string &mode = attributes.text("mode"), &coordinates = attributes.text("coordinates");
  if (x.rank() != 4 || mode == "cubic" || coordinates == "tf_crop_and_resize") return {};
  Integers size = {x.extent(2), x.extent(3)};
  for (const Axis& axis : axes) {
    if (axis.number < 2) return {};
    size[static_cast<std::size_t>(axis.number - 2)] = axis.output;
    if (mode == "nearest") {
      const Integers positions = nearest_positions(attributes, axis);
      for (Index place = 0; place < axis.output; ++place) {
        if (positions[static_cast<std::size_t>(place)] != place * axis.input / axis.output) return {};
      }
    } else if ((axis.length != static_cast<double>(axis.output) && coordinates != "align_corners") ||
               (axis.scale < 1 && attributes.flag("antialias")) || coordinates == "asymmetric" ||
               coordinates == "tf_half_pixel_for_nn" || (coordinates == "pytorch_half_pixel" && axis.output == 1)) {
      return {};
    }
  }
  if (mode == "nearest") return x.apply("upsample_nearest", {{"size", size}});
  return x.apply("upsample_bilinear", {{"size", size}, {"align_corners", coordinates == "align_corners"}});
}

inline ValueId expand(Graph& graph, const Attributes& attributes, std::span<const ValueId> operands) {
  compose::Builder builder(graph);
  Value x = builder[operands[0]];
  const ValueType input = x.result(), result = infer(attributes, {&input, 1});
  if (result.shape.product() == 0) return x.number(0).apply("fill", {{"shape", result.shape}}).id();
  std::vector<Axis> axes = axes_of(attributes, input.shape);
  std::erase_if(axes, [](const Axis& axis) { return axis.is_kept(); });
  if (axes.empty()) return x.id();
  // Shrinking first leaves less to do.
  std::sort(axes.begin(), axes.end(),
            [](const Axis& a, const Axis& b) { return std::pair(a.scale, a.number) < std::pair(b.scale, b.number); });

  const bool is_nearest = attributes.text("mode") == "nearest";
  if (!is_nearest)
    x = x.cast(size_of(input.type) < 4 || input.type == DType::float32 ? DType::float32 : DType::float64);
  if (const Value resized = by_kernel(attributes, axes, x)) {
    x = resized;
  } else {
    for (const Axis& axis : axes) {
      x = is_nearest ? x.gather(axis.number, builder.integers(nearest_positions(attributes, axis)))
                     : interpolated(attributes, axis, x);
    }
  }
  for (const Axis& axis : axes) {
    if (attributes.text("coordinates") == "tf_crop_and_resize") x = with_outside_filled(attributes, axis, x);
  }
  return (is_nearest || is_floating(input.type) ? x : x.apply("roundeven")).cast(input.type).id();
}

inline Attributes defaults() {
  return {{"axes", Integers{}}, {"scales", Reals{}},  {"sizes", Integers{}},         {"region", Reals{}},
          {"fit", "stretch"},   {"mode", "nearest"},  {"coordinates", "half_pixel"}, {"rounding", "round_prefer_floor"},
          {"cubic", -0.75},     {"antialias", false}, {"exclude_outside", false},    {"outside", 0.0}};
}

}  // namespace resize_rules

void add_resize_operation(OperationList& list) {
  list.push_back({.name = "resize",
                  .code = "Resize",
                  .role = Role::composite,
                  .defaults = resize_rules::defaults,
                  .infer = resize_rules::infer,
                  .expand = resize_rules::expand});
}

}  // namespace weft::detail
