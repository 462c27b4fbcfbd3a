// The distribution of the cases. It was fixed before any was timed: changing it makes figures incomparable.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "random/formulas.hpp"

namespace bench::random {
namespace {

constexpr double most_elements = 1 << 22;

// The standard fixes what the engine gives, but not what its distributions make of that.
class Dice {
 public:
  explicit Dice(std::seed_seq seeds) : engine_(seeds) {}

  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  std::size_t below(std::size_t count) { return engine_() % count; }
  Index between(Index low, Index high) {
    return low + static_cast<Index>(below(static_cast<std::size_t>(high - low + 1)));
  }
  Index log_uniform(double low, double high) { return std::lround(low * std::pow(high / low, fraction())); }

  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

// One to three axes, which share a log-uniform number of elements at random.
Shape draw_shape(Dice& dice) {
  const double elements = std::pow(most_elements, dice.fraction());
  std::vector<double> cuts = {0, 1};
  for (std::size_t more = dice.below(3); more > 0; --more) cuts.push_back(dice.fraction());
  std::sort(cuts.begin(), cuts.end());
  Shape shape;
  for (std::size_t axis = 1; axis < cuts.size(); ++axis) {
    shape.push_back(std::lround(std::pow(elements, cuts[axis] - cuts[axis - 1])));
  }
  return shape;
}

// Any set of axes but the empty one.
Shape draw_axes(Dice& dice, std::size_t rank) {
  const Index set = dice.between(1, (Index{1} << rank) - 1);
  Shape axes;
  for (Index axis = 0; axis < static_cast<Index>(rank); ++axis) {
    if ((set >> axis & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

Shape with_ones(Shape shape, const Shape& axes) {
  for (const Index axis : axes) shape[static_cast<std::size_t>(axis)] = 1;
  return shape;
}

Operand dense(const Shape& shape) { return {shape, row_major_strides(shape), 0, element_count(shape), ""}; }

Operand sliced(Dice& dice, const Shape& shape) {
  Shape whole = shape;
  const Index margin = dice.between(1, 9);
  whole.back() += margin;
  return {shape, row_major_strides(whole), dice.between(0, margin), element_count(whole), "sliced"};
}

Operand swapped(Shape shape, std::size_t first, std::size_t second) {
  std::swap(shape[first], shape[second]);
  Operand operand = dense(shape);
  std::swap(operand.shape[first], operand.shape[second]);
  std::swap(operand.strides[first], operand.strides[second]);
  operand.layout = "transposed" + std::to_string(first) + std::to_string(second);
  return operand;
}

// A step of 2, 3 or -1 along one axis.
Operand stepped(Dice& dice, const Shape& shape) {
  const std::size_t axis = dice.below(shape.size());
  const auto step = dice.one_of<Index>({2, 3, -1});
  Shape whole = shape;
  whole[axis] *= std::abs(step);
  Operand operand = dense(whole);
  operand.shape = shape;
  operand.offset = step < 0 ? (shape[axis] - 1) * operand.strides[axis] : 0;
  operand.strides[axis] *= step;
  operand.layout = "step" + std::to_string(step) + "@" + std::to_string(axis);
  return operand;
}

Operand draw_layout(Dice& dice, const Shape& shape, double share_of_dense = 0.55) {
  if (dice.chance(share_of_dense)) return dense(shape);
  const std::size_t kind = dice.below(shape.size() > 1 ? 3 : 2);
  if (kind == 0) return sliced(dice, shape);
  if (kind == 1) return stepped(dice, shape);
  const std::size_t second = 1 + dice.below(shape.size() - 1);
  return swapped(shape, dice.below(second), second);
}

// Operands after the first are broadcast four times in ten.
void add_operands(Dice& dice, Case& c, const Shape& shape, int count) {
  c.operands.push_back(draw_layout(dice, shape, c.operation == "copy" ? 0.2 : 0.55));
  for (int number = 1; number < count; ++number) {
    c.operands.push_back(draw_layout(dice, dice.chance(0.4) ? with_ones(shape, draw_axes(dice, shape.size())) : shape));
  }
}

template <class Formulas>
void draw_formula(Dice& dice, Case& c) {
  std::vector<std::pair<Case, int>> choices;
  for_each_formula<Formulas>([&]<class F, class T>() {
    c.operation = F::name;
    c.type = weft::dtype_v<T>;
    c.result_type = weft::dtype_v<typename F::template Result<T>>;
    c.needs_positive_values = F::needs_positive_values;
    choices.emplace_back(c, F::arity);
  });
  const auto [chosen, arity] = dice.one_of(choices);
  c = chosen;
  c.output = draw_shape(dice);
  add_operands(dice, c, c.output, arity);
}

struct Typed {
  const char* operation;
  DType type = DType::float32;
};

void draw_operation(Dice& dice, Case& c, const std::vector<Typed>& choices) {
  const Typed chosen = dice.one_of(choices);
  c.operation = chosen.operation;
  c.result_type = c.type = chosen.type;
}

// A peer that adds floats in one chain errs in proportion to their number.
Tolerance for_sums_of(Index terms) { return {.relative = 1e-4, .absolute = 1e-6 * static_cast<double>(terms)}; }

void draw_reduction(Dice& dice, Case& c) {
  c.kind = Kind::reduction;
  draw_operation(dice, c,
                 {{"sum"},
                  {"sum", DType::float64},
                  {"sum", DType::int32},
                  {"mean"},
                  {"max"},
                  {"max", DType::int32},
                  {"var"},
                  {"argmax"},
                  {"dot"}});
  const Shape shape = draw_shape(dice);
  const bool finds_position = c.operation == "argmax";
  const bool adds = c.operation == "sum" || c.operation == "dot";
  c.axes = finds_position ? Shape{dice.between(0, std::ssize(shape) - 1)} : draw_axes(dice, shape.size());
  c.output = with_ones(shape, c.axes);
  if (finds_position || (adds && c.type == DType::int32)) c.result_type = DType::int64;
  add_operands(dice, c, shape, c.operation == "dot" ? 2 : 1);
  if (adds) c.tolerance = for_sums_of(element_count(shape) / element_count(c.output));
  if (c.operation == "mean" || c.operation == "var") c.tolerance = {.relative = 5e-3, .absolute = 1e-5};
}

void draw_along_axis(Dice& dice, Case& c) {
  c.kind = Kind::along_axis;
  draw_operation(dice, c, {{"softmax"}, {"softmax"}, {"softmax", DType::float64}, {"layer_norm"}, {"cumsum"}});
  c.output = draw_shape(dice);
  const Index last = std::ssize(c.output) - 1;
  c.axes = {c.operation == "layer_norm" ? last : dice.between(0, last)};
  add_operands(dice, c, c.output, 1);
  c.tolerance = {.relative = 1e-3};
}

// Sides from 1 to 1024. One in four is a batch of smaller matrices.
void draw_matmul(Dice& dice, Case& c) {
  c.kind = Kind::matmul;
  draw_operation(dice, c, {{"matmul"}, {"matmul"}, {"matmul", DType::float64}});
  const Shape batch = dice.chance(0.25) ? Shape{dice.log_uniform(2, 64)} : Shape{};
  const auto side = [&] { return dice.log_uniform(1, batch.empty() ? 1024 : 256); };
  const Index sides[] = {side(), side(), side()};
  const auto matrices = [&](Index rows, Index cols) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, cols});
    return shape;
  };
  for (const Shape& shape : {matrices(sides[0], sides[1]), matrices(sides[1], sides[2])}) {
    const double kind = dice.fraction();
    c.operands.push_back(kind < 0.55  ? dense(shape)
                         : kind < 0.7 ? sliced(dice, shape)
                                      : swapped(shape, batch.size(), batch.size() + 1));
  }
  c.output = matrices(sides[0], sides[2]);
  c.tolerance = for_sums_of(sides[1]);
}

// One dense, square image.
void draw_window(Dice& dice, Case& c) {
  c.kind = Kind::window;
  draw_operation(
      dice, c,
      {{"conv_nhwc"}, {"conv_nchw"}, {"depthwise_nhwc"}, {"max_pool_nhwc"}, {"max_pool_nchw"}, {"avg_pool_nhwc"}});
  const bool pools = c.operation.find("pool") != std::string::npos;
  const bool mixes_channels = c.operation.starts_with("conv");
  const Index side = dice.log_uniform(5, 128);
  const Index channels = dice.log_uniform(2, 128);
  const Index filters = mixes_channels ? dice.log_uniform(2, 128) : channels;
  Window& window = c.window;
  window.size = pools ? dice.one_of<int>({2, 3}) : dice.one_of<int>({mixes_channels ? 1 : 3, 3, 5});
  window.stride = dice.one_of<int>({1, 2});
  window.padding = dice.chance(0.5) ? (window.size - 1) / 2 : 0;
  window.groups = pools || mixes_channels ? 1 : static_cast<int>(channels);
  const auto image = [&](Index extent, Index depth) {
    return c.operation.ends_with("nhwc") ? Shape{1, extent, extent, depth} : Shape{1, depth, extent, extent};
  };
  c.operands = {dense(image(side, channels))};
  if (!pools) c.operands.push_back(dense({filters, channels / window.groups, window.size, window.size}));
  c.output = image((side + 2 * window.padding - window.size) / window.stride + 1, filters);
  c.tolerance = {.relative = 1e-4};
}

struct Share {
  Index percent;
  void (*draw)(Dice&, Case&);
};

constexpr Share shares[] = {
    {22, draw_formula<Arithmetic>}, {14, draw_formula<Maths>}, {7, draw_formula<Casts>},
    {7, draw_formula<Comparisons>}, {8, draw_formula<Copies>}, {20, draw_reduction},
    {8, draw_along_axis},           {8, draw_matmul},          {6, draw_window},
};

std::string name_of(const Case& c, int number) {
  std::string name = std::to_string(number) + "/" + c.operation + "/" + std::string(to_string(c.type));
  for (const Operand& operand : c.operands) {
    name.append(&operand == c.operands.data() ? "/" : ",") += bench::to_string(operand.shape);
    if (!operand.layout.empty()) name.append(":") += operand.layout;
  }
  if (!c.axes.empty()) name += "/axes";
  for (const Index axis : c.axes) name += std::to_string(axis);
  if (c.kind == Kind::window) {
    name += "/k" + std::to_string(c.window.size) + "s" + std::to_string(c.window.stride) + "p" +
            std::to_string(c.window.padding);
  }
  return name;
}

}  // namespace

Case draw_case(std::uint64_t seed, int number) {
  Dice dice({seed, seed >> 32, static_cast<std::uint64_t>(number)});
  Index ticket = dice.between(0, 99);
  const Share* share = shares;
  for (; ticket >= share->percent; ++share) ticket -= share->percent;
  Case c;
  share->draw(dice, c);
  c.name = name_of(c, number);
  return c;
}

}  // namespace bench::random
