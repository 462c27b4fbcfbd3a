// What gdb_test.py looks at.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>
#include <weft/weft.hpp>

namespace {

/// Memory that no constructor has run on.
template <class T>
struct Garbage {
  explicit Garbage(int byte) { std::memset(bytes, byte, sizeof(bytes)); }
  alignas(T) std::byte bytes[sizeof(T)];
  const T* object = reinterpret_cast<const T*>(bytes);
};

template <class T>
struct Extremes {
  weft::Tensor<T, 1> typed = {std::numeric_limits<T>::lowest(), T(1), std::numeric_limits<T>::max()};
  weft::AnyTensor any = typed;
};

void stop_here(const void* /*keeps*/...) {}

}  // namespace

int main() {
  using weft::whole, weft::range;
  const weft::Tensor<float, 2> matrix = {{1, 2.5F, 0.1F}, {-4, 5, 6}};
  const auto& reference = matrix;
  weft::Tensor<double, 0> scalar;
  *scalar.data() = 0.1;
  weft::Shaped<int, 2, 2> small = {{1, 2}, {3, 4}};
  const weft::Shaped<int, weft::dyn, 2> points = {{5, 6}};
  const weft::Tensor<float, 1> special = {std::numeric_limits<float>::quiet_NaN(),
                                          -std::numeric_limits<float>::infinity(), -0.0F};

  const auto columns = matrix(whole, range(0, 3, 2));
  const auto small_row = small(1);
  int numbers[1000];
  for (int at = 0; at < 1000; ++at) numbers[at] = at;
  const weft::View<int, 2> backwards(numbers + 5, {2, 3}, {-1, -2});
  const weft::View<int, 1> long_row(numbers, {1000});
  const weft::View<int, 2> huge(numbers, {weft::Index{1} << 40, 1000}, {0, 1});
  const weft::View<int, 8> deep(numbers, {9, 9, 9, 9, 9, 9, 9, 9}, {0, 0, 0, 0, 0, 0, 0, 0});
  const weft::View<int, 1> unmapped(nullptr, {3});
  const auto constant = weft::constant(weft::Tensor<float, 1>{7, 8});
  const weft::AnyConstant any_constant = constant;
  const weft::AnyTensor any_default;
  const auto empty = weft::empty<float>({1'000'000'000, 0});

  weft::Tensor<float, 2> moved = matrix;
  weft::AnyTensor moved_any = std::move(moved);
  const weft::AnyTensor taker = std::move(moved_any);
  auto moved_slice = matrix(0);
  const auto slice_taker = std::move(moved_slice);

  const Garbage<weft::Tensor<float, 2>> garbage_tensor(0xAB);
  const Garbage<weft::Slice<float, 1>> garbage_slice(0x7F);
  const Garbage<weft::AnyTensor> garbage_any(0xAB);
  const Garbage<weft::Tensor<float, 2>> zeroed(0);

  const Extremes<bool> of_bool;
  const Extremes<std::int8_t> of_int8;
  const Extremes<std::int16_t> of_int16;
  const Extremes<std::int32_t> of_int32;
  const Extremes<std::int64_t> of_int64;
  const Extremes<std::uint8_t> of_uint8;
  const Extremes<std::uint16_t> of_uint16;
  const Extremes<std::uint32_t> of_uint32;
  const Extremes<std::uint64_t> of_uint64;
  const Extremes<weft::float16> of_float16;
  const Extremes<weft::bfloat16> of_bfloat16;
  const Extremes<float> of_float32;
  const Extremes<double> of_float64;
  const weft::float16 half = 0.1F;
  const weft::Layout layout = columns.layout();

  stop_here(&reference, &half, &layout);
}
