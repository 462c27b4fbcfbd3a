#include "random/work.hpp"

#include <cstring>
#include <new>
#include <random>

namespace bench::random {
namespace {

// Floats lie within 4 of zero and integers within 100. The generator is light because it fills millions.
template <class T>
void fill(T* values, Index count, bool positive, std::minstd_rand& generator) {
  const double high = std::is_integral_v<T> ? 100 : 4;
  const double low = positive ? high / 8 : -high;
  for (Index at = 0; at < count; ++at) {
    const double value = low + (high - low) / std::minstd_rand::max() * static_cast<double>(generator());
    values[at] = static_cast<T>(static_cast<float>(value));
  }
}

std::size_t bytes_of(DType type, Index count) { return static_cast<std::size_t>(count) * weft::size_of(type); }

}  // namespace

Work::Work(const Case& c) : Case(c) {
  std::minstd_rand generator;
  for (const Operand& operand : operands) {
    std::byte* buffer = allocate(type, operand.capacity);
    weft::visit_dtype(type, [&]<class T>(T /*tag*/) {
      fill(reinterpret_cast<T*>(buffer), operand.capacity, needs_positive_values, generator);
    });
    inputs.push_back(buffer + bytes_of(type, operand.offset));
  }
  out = allocate(result_type, element_count(output));
}

std::byte* Work::allocate(DType element, Index count) {
  static constexpr std::align_val_t line{64};
  auto* block = static_cast<std::byte*>(::operator new(bytes_of(element, count), line));
  blocks_.emplace_back(block, [](std::byte* pointer) { ::operator delete(pointer, line); });
  return block;
}

std::vector<double> Work::result() const {
  return weft::visit_dtype(result_type, [&]<class T>(T /*tag*/) {
    const auto* first = reinterpret_cast<const T*>(out);
    return std::vector<double>(first, first + element_count(output));
  });
}

void Work::spoil_result() const {
  std::memset(out, result_type == DType::boolean ? 1 : 0x7f, bytes_of(result_type, element_count(output)));
}

std::vector<Offer::Function>& Offer::all() {
  static std::vector<Function> functions;
  return functions;
}

void offer(Candidates& candidates, const Work& work, const char* library, const char* idiom,
           void (*run)(const Work&, std::int64_t)) {
  candidates.push_back({library, idiom, {[&work, run](std::int64_t times) { run(work, times); }, {}}});
}

}  // namespace bench::random
