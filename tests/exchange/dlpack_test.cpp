#include <concepts>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>
#include <weft/io/dlpack.hpp>

#include "support/expect.hpp"

namespace {

/// A foreign float matrix of shape [2, 3] that counts the calls of its deleter.
template <class Managed = DLManagedTensorVersioned>
struct Producer {
  float memory[12];
  std::int64_t shape[2] = {2, 3};
  std::int64_t strides[2] = {3, 1};
  Managed managed = {};
  DLTensor& tensor = managed.dl_tensor;
  int deleted = 0;

  Producer() {
    std::iota(memory, memory + 12, 0.0F);
    if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) managed.version = {1, 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) { ++static_cast<Producer*>(self->manager_ctx)->deleted; };
    tensor = {memory, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, 0};
  }

  auto import() { return weft::from_dlpack<float, 2>(&managed); }
};

void check_refused(const char* message, void (*spoil)(Producer<>&)) {
  CAPTURE(message);
  Producer<> producer;
  spoil(producer);
  CHECK_FAILS(message, producer.import());
  CHECK(producer.deleted == 1);
}

bool is_read_only(const weft::DLPackPtr<>& exported) { return exported->flags == DLPACK_FLAG_BITMASK_READ_ONLY; }

}  // namespace

TEST_CASE_TEMPLATE("slices and expressions own an imported tensor", Managed, DLManagedTensorVersioned,
                   DLManagedTensor) {
  Producer<Managed> producer;
  {
    const auto doubled = producer.import()(1) * 2;
    producer.memory[3] = 10;
    CHECK(expect::values_of(doubled) == expect::row({20, 8, 10}));
    CHECK(producer.deleted == 0);
  }
  CHECK(producer.deleted == 1);

  auto passed_on = weft::to_dlpack<Managed>(producer.import());
  CHECK(passed_on->dl_tensor.data == producer.memory);
  CHECK(producer.deleted == 1);
  passed_on.reset();
  CHECK(producer.deleted == 2);
}

TEST_CASE("from_dlpack reads every field") {
  Producer<> producer;
  DLTensor& tensor = producer.tensor;
  expect::Values expected = expect::shaped({2, 3}, {0, 1, 2, 3, 4, 5});
  SUBCASE("null strides") { tensor.strides = nullptr; }
  SUBCASE("no deleter") { producer.managed.deleter = nullptr; }
  SUBCASE("pinned memory") { tensor.device.device_type = kDLCUDAHost; }
  SUBCASE("a later minor version") { producer.managed.version.minor = 99; }
  SUBCASE("a copy") { producer.managed.flags = DLPACK_FLAG_BITMASK_IS_COPIED; }
  SUBCASE("an offset and negative strides") {
    tensor.byte_offset = 11 * sizeof(float);
    producer.strides[0] = -1;
    producer.strides[1] = -4;
    expected.elements = {11, 7, 3, 10, 6, 2};
  }
  SUBCASE("an offset that aligns the data") {
    tensor.data = reinterpret_cast<char*>(producer.memory) + 1;
    tensor.byte_offset = 3;
    expected.elements = {1, 2, 3, 4, 5, 6};
  }
  SUBCASE("any stride on an axis of extent 1") {
    producer.shape[0] = 1;
    producer.strides[0] = std::numeric_limits<std::int64_t>::min();
    expected = expect::shaped({1, 3}, {0, 1, 2});
  }
  SUBCASE("empty") {
    producer.shape[1] = 0;
    tensor.data = nullptr;
    expected = expect::shaped({2, 0}, {});
  }
  CHECK(expect::values_of(producer.import()) == expected);
  CHECK(expect::values_of(weft::from_dlpack<const float, 2>(tensor)) == expected);
  CHECK(producer.deleted == (producer.managed.deleter == nullptr ? 0 : 1));
}

TEST_CASE("from_dlpack takes a read-only scalar with no shape") {
  Producer<> producer;
  producer.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  producer.tensor = {producer.memory, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 8};
  CHECK(weft::from_dlpack<const float, 0>(&producer.managed).item() == 2);
}

TEST_CASE("from_dlpack calls the deleter once when it refuses") {
  check_refused("major version 2", [](Producer<>& p) { p.managed.version.major = 2; });
  check_refused("read-only", [](Producer<>& p) { p.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY; });
  check_refused("device of type 2", [](Producer<>& p) { p.tensor.device.device_type = kDLCUDA; });
  check_refused("4 lanes", [](Producer<>& p) { p.tensor.dtype.lanes = 4; });
  check_refused("code 6, 1 bits", [](Producer<>& p) { p.tensor.dtype = {kDLBool, 1, 1}; });
  check_refused("is int32", [](Producer<>& p) { p.tensor.dtype.code = kDLInt; });
  check_refused("of rank 9", [](Producer<>& p) { p.tensor.ndim = 9; });
  check_refused("of rank -1", [](Producer<>& p) { p.tensor.ndim = -1; });
  check_refused("shape is null", [](Producer<>& p) { p.tensor.shape = nullptr; });
  check_refused("negative extent", [](Producer<>& p) { p.shape[0] = -2; });
  check_refused("too large", [](Producer<>& p) { p.shape[0] = std::int64_t{1} << 62; });
  check_refused("too large", [](Producer<>& p) { p.strides[1] = std::numeric_limits<std::int64_t>::min(); });
  check_refused("too large", [](Producer<>& p) { p.tensor.byte_offset = ~std::uint64_t{3}; });
  check_refused("[2, 3] is null", [](Producer<>& p) { p.tensor.data = nullptr; });
  check_refused("not aligned", [](Producer<>& p) { p.tensor.byte_offset = 2; });
  CHECK_FAILS("is null", weft::from_dlpack<float, 2>(weft::DLPackPtr<>()));
}

TEST_CASE("each element type has DLPack's code") {
  const auto check = []<class T>(T /*tag*/, int code, int bits) {
    const auto exported = weft::to_dlpack(weft::empty<T>({1}));
    const DLDataType type = exported->dl_tensor.dtype;
    CHECK((type.code == code && type.bits == bits && type.lanes == 1));
    CHECK(weft::dlpack_dtype(type) == weft::dtype_v<T>);
  };
  check(bool{}, kDLBool, 8);
  check(std::int8_t{}, kDLInt, 8);
  check(std::int16_t{}, kDLInt, 16);
  check(std::int32_t{}, kDLInt, 32);
  check(std::int64_t{}, kDLInt, 64);
  check(std::uint8_t{}, kDLUInt, 8);
  check(std::uint16_t{}, kDLUInt, 16);
  check(std::uint32_t{}, kDLUInt, 32);
  check(std::uint64_t{}, kDLUInt, 64);
  check(weft::float16{}, kDLFloat, 16);
  check(weft::bfloat16{}, kDLBfloat, 16);
  check(float{}, kDLFloat, 32);
  check(double{}, kDLFloat, 64);
}

TEST_CASE("to_dlpack fills every field, and shares the buffer until the deleter runs") {
  auto x = expect::counting_up({2, 3});
  DLManagedTensorVersioned* exported = weft::to_dlpack(weft::flip(x, 1)).release();
  const DLTensor& tensor = exported->dl_tensor;
  CHECK((exported->version.major == 1 && exported->version.minor == DLPACK_MINOR_VERSION && exported->flags == 0));
  CHECK((tensor.device.device_type == kDLCPU && tensor.device.device_id == 0));
  CHECK((tensor.data == &x(0, 2) && tensor.byte_offset == 0 && tensor.ndim == 2));
  CHECK((tensor.shape[0] == 2 && tensor.shape[1] == 3 && tensor.strides[0] == 3 && tensor.strides[1] == -1));
  CHECK(x.buffer().is_shared());
  exported->deleter(exported);
  CHECK_FALSE(x.buffer().is_shared());

  CHECK(weft::to_dlpack(x(weft::range(0, 0)))->dl_tensor.data == nullptr);
  CHECK(weft::from_dlpack<float, 0>(weft::to_dlpack(weft::Tensor<float, 0>(3))).item() == 3);
  CHECK_FAILS("only borrows", weft::to_dlpack(weft::reshape(weft::View<float, 2>(x), {6})));
}

TEST_CASE("to_dlpack keeps constness") {
  auto x = expect::counting_up({2, 3});
  const auto constant = weft::constant(x);
  weft::AnyTensor any = x;
  CHECK((is_read_only(weft::to_dlpack(std::as_const(x))) && is_read_only(weft::to_dlpack(constant))));
  CHECK((is_read_only(weft::to_dlpack(std::as_const(any))) && !is_read_only(weft::to_dlpack(any))));
  CHECK(is_read_only(weft::to_dlpack(weft::AnyConstant(constant))));
  CHECK(weft::from_dlpack<float, 2>(weft::to_dlpack(any)).data() == any.data<float>());
}

TEST_CASE("an exported buffer is never frozen, since its consumer may write") {
  auto x = expect::counting_up({3});
  const auto imported = weft::from_dlpack<float, 1>(weft::to_dlpack(x));
  const auto constant = weft::constant(std::move(x));
  imported(0) = 9;
  CHECK(constant(0) == 0);
}

TEST_CASE("an assignment sees that an imported tensor overlaps its destination") {
  auto x = expect::counting_up({40, 40});
  x = weft::from_dlpack<float, 2>(weft::to_dlpack(weft::transpose(x)));
  CHECK(expect::values_of(x) == expect::matrix(40, 40, [](auto i, auto j) { return j * 40 + i; }));
}
