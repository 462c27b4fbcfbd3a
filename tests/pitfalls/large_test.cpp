#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <weft/weft.hpp>

#include "support/counting_operator.hpp"
#include "support/expect.hpp"

namespace {

using expect::matrix;
using expect::row;
using expect::values_of;
using weft::Index;
using weft::range;
using weft::View;

constexpr Index past_int32 = (Index{1} << 31) + 100;

/// Zeros, whose pages take no memory until they are written.
template <class T>
class ZeroPages {
 public:
  explicit ZeroPages(Index count)
      : bytes_(static_cast<std::size_t>(count) * sizeof(T)),
        pages_(::mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (pages_ == MAP_FAILED) throw std::bad_alloc();
  }
  ZeroPages(const ZeroPages&) = delete;
  ZeroPages& operator=(const ZeroPages&) = delete;
  ~ZeroPages() { ::munmap(pages_, bytes_); }

  T* data() const { return static_cast<T*>(pages_); }

  /// For a test that reads every page, which then takes far fewer faults.
  void make_huge() const { ::madvise(pages_, bytes_, MADV_HUGEPAGE); }

  /// For one that writes every page: all whole blocks become the same memory, and only the rest stays apart.
  void share_blocks() const {
    constexpr std::size_t block = 1U << 21U;
    const int file = ::memfd_create("block", 0);
    REQUIRE(::ftruncate(file, block) == 0);
    for (std::size_t at = 0; at + block <= bytes_; at += block) {
      void* place = static_cast<char*>(pages_) + at;
      if (::mmap(place, block, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != place) {
        throw std::bad_alloc();
      }
    }
    ::close(file);
  }

 private:
  std::size_t bytes_;
  void* pages_;
};

/// A small matrix whose rows lie `step` elements apart.
struct FarRows {
  static constexpr Index side = 37;
  ZeroPages<float> pages;
  View<float, 2> view;

  explicit FarRows(Index step) : pages(side * step), view(pages.data(), {side, side}, {step, 1}) {
    for (Index at = 0; at < side * side; ++at)
      pages.data()[at / side * step + at % side] = element(at / side, at % side);
  }

  static float element(Index i, Index j) { return static_cast<float>((i * 7 + j * 3) % 11 - 5); }
};

/// A step that fits 32 bits while a vector's worth of them does not, and one that does not fit itself.
constexpr Index far_steps[] = {(Index{1} << 28) + 3, (Index{1} << 32) + 3};

}  // namespace

TEST_CASE("a row of more than 2^31 elements is sliced, gathered, summed, computed and copied to its end") {
  const ZeroPages<std::uint8_t> pages(past_int32);
  pages.make_huge();
  const View<std::uint8_t, 1> x(pages.data(), {past_int32});
  pages.data()[1] = 3;
  pages.data()[past_int32 - 2] = 7;

  CHECK(values_of(x(range(past_int32 - 3, past_int32))) == row({0, 7, 0}));
  CHECK(values_of(x(range(1, past_int32, past_int32 - 3))) == row({3, 7}));
  CHECK(values_of(weft::gather(x, weft::at<0>(weft::Tensor<Index, 1>{past_int32 - 2, 1}))) == row({7, 3}));
  CHECK(weft::reshape(x, {-1, 2})(-1, 0) == 7);
  CHECK(weft::sum(x + 1).item() == past_int32 + 10);

  const ZeroPages<std::uint8_t> written(past_int32);
  written.share_blocks();
  const View<std::uint8_t, 1> y(written.data(), {past_int32});
  y = x + 1;
  CHECK(values_of(y(range(past_int32 - 3, past_int32))) == row({1, 8, 1}));
  CHECK(written.data()[5] == 1);
  y() = x;
  CHECK(values_of(y(range(past_int32 - 3, past_int32))) == row({0, 7, 0}));
}

TEST_CASE("a mean counts more than 2^31 elements") {
  const weft::Tensor<float, 1> twos = weft::full({1 << 12}, 2.0F);
  CHECK(weft::mean(weft::broadcast_to(twos, {(1 << 19) + 1, 1 << 12})).item() == 2);
}

TEST_CASE("offsets past 2^31 are read") {
  constexpr Index side = FarRows::side;
  const expect::Values plain = matrix(side, side, FarRows::element);
  const expect::Values turned = matrix(side, side, [](Index i, Index j) { return FarRows::element(j, i); });
  const auto totals = [](const expect::Values& x) {
    return expect::product(matrix(1, side, [](Index, Index) { return 1; }), x);
  };
  for (const Index step : far_steps) {
    CAPTURE(step);
    const FarRows far(step);
    const View<float, 2>& x = far.view;
    const View<float, 2> x_turned(x.data(), {side, side}, {1, step});
    CHECK(values_of(weft::eval(x)) == plain);
    CHECK(values_of(weft::eval(weft::transpose(x))) == turned);
    CHECK(values_of(x + x_turned) ==
          matrix(side, side, [](Index i, Index j) { return FarRows::element(i, j) + FarRows::element(j, i); }));
    CHECK(values_of(weft::sum(x, 0, weft::keepdims)) == totals(plain));
    CHECK(values_of(weft::sum(x_turned, 0, weft::keepdims)) == totals(turned));
    CHECK(values_of(weft::gather(x, weft::at<0>(weft::Tensor<int, 1>{36, 9}))) ==
          matrix(2, side, [](Index i, Index j) { return FarRows::element(i == 0 ? 36 : 9, j); }));

    const View<float, 2> first_row(x.data(), {1, side}, {step, 1});
    const View<float, 2> first_column(x.data(), {side, 1}, {step, 1});
    for (const auto* left : {&x, &x_turned, &first_row}) {
      for (const auto* right : {&x, &x_turned, &first_column}) {
        CHECK(values_of(weft::matmul(*left, *right)) == expect::product(values_of(*left), values_of(*right)));
      }
    }
  }
}

TEST_CASE("offsets past 2^31 are written") {
  constexpr Index side = FarRows::side;
  auto a = expect::small_integers({side, side}, 1);
  const View<float, 2> dense(a.data(), {side, side});
  for (const Index step : far_steps) {
    const FarRows far(step);
    for (const bool turned : {false, true}) {
      CAPTURE(step);
      CAPTURE(turned);
      const View<float, 2> out(far.pages.data(), {side, side}, {turned ? 1 : step, turned ? step : 1});
      out = a;
      CHECK(values_of(out) == values_of(a));
      out = dense + dense;
      CHECK(values_of(out) == matrix(side, side, [&](Index i, Index j) { return 2 * a(i, j); }));
      out = weft::matmul(dense, dense);
      CHECK(values_of(out) == expect::product(values_of(a), values_of(a)));
    }
  }
}

TEST_CASE("dividing 50,000 rows by their own maximum finds it once, before any write") {
  constexpr Index rows = 50'000;
  weft::Tensor<float, 2> x = weft::full({rows, 2}, 2.0F);
  x(rows / 2, 1) = 8;
  expect::counted_vectors = 0;
  x = x / weft::max(expect::counted(x), 0);
  CHECK(expect::counted_vectors <= x.size());
  CHECK(values_of(x) == matrix(rows, 2, [](Index i, Index j) { return j == 0 || i == rows / 2 ? 1 : 0.25; }));
}
