#include <cstdint>

#include "support/rewriting.hpp"

using namespace weft;
using namespace expect;

namespace {

constexpr ValidationOptions strictly = {.strict_op_spec_alignment = true};

}  // namespace

TEST_CASE("a target refuses unknown names, and an extension without its profile or version") {
  static_assert(parse_target("1.0", "8k", "pro_int,pro_fp", "") == Target{});
  CHECK(parse_target("1.1.draft", "none", "pro_fp", "int64,bf16") ==
        Target{TargetVersion::v1_1_draft, TargetLevel::none, Profile::pro_fp, Extension::bf16 | Extension::int64});
  CHECK_FAILS("bf16 needs the profile pro_fp", parse_target("1.0", "8k", "pro_int", "bf16"));
  CHECK_FAILS("int4 needs the profile pro_int", parse_target("1.0", "8k", "pro_fp", "int4"));
  CHECK_FAILS("int64 needs version 1.1", parse_target("1.0", "8k", "pro_int", "int64"));
  CHECK_FAILS("unknown version \"2\"", parse_target("2", "8k", "pro_int", ""));
  CHECK_FAILS("unknown level \"4k\"", parse_target("1.0", "4k", "pro_int", ""));
  CHECK_FAILS("unknown profile \"\"", parse_target("1.0", "8k", "pro_int,", ""));
  CHECK_FAILS("unknown extension \"fp4\"", parse_target("1.0", "8k", "pro_fp", "bf16,fp4"));
}

TEST_CASE("the type of a tree shows its static violations") {
  const Tensor<float, 2> x = ones({2, 3});
  const Tensor<float, 1> bias = ones({3});
  static_assert(may_conform_v<decltype(softmax(x + bias) * 2), Target{}, strictly>);
  static_assert(!may_conform_v<decltype(cast<double>(x))>);
  static_assert(!may_conform_v<decltype(cast<std::uint8_t>(x))>);
  static_assert(!may_conform_v<decltype(x + x), Target{.profiles = Profile::pro_int}, strictly>);
  static_assert(!may_conform_v<Shaped<float, 32768, 16384>> && may_conform_v<Shaped<float, 32768, 16383>>);

  static_assert(!may_conform_v<Tensor<float, 7>> &&
                may_conform_v<Tensor<float, 7>, Target{.level = TargetLevel::none}>);

  using BrainSum = decltype(Tensor<bfloat16, 1>() + Tensor<bfloat16, 1>());
  static_assert(may_conform_v<BrainSum> && !may_conform_v<BrainSum, Target{}, strictly>);
  static_assert(may_conform_v<BrainSum, Target{.extensions = Extension::bf16}, strictly>);

  using Bytes = Tensor<std::int8_t, 2>;
  using ByteSum = decltype(Bytes() + Bytes());
  static_assert(!may_conform_v<ByteSum>);
  static_assert(may_conform_v<ByteSum, Target{}, ValidationOptions{.allow_invalid_op_datatype_combinations = true}>);

  // The conversions that weft makes for its own kernels do not count.
  static_assert(may_conform_v<decltype(matmul(Bytes(), Bytes())), Target{}, strictly>);
  static_assert(may_conform_v<decltype(matmul(Bytes(), Bytes(), naive)), Target{}, strictly>);
  static_assert(may_conform_v<decltype(any(x > 0)), Target{}, strictly>);
  CHECK_NOTHROW(validate<Target{}, strictly>(softmax(x + bias) * 2));
}

TEST_CASE("the extension int64 lists what the draft of TOSA 1.1 does") {
  constexpr Target floating = {
      .version = TargetVersion::v1_1_draft, .profiles = Profile::pro_fp, .extensions = Extension::int64};
  constexpr Target both = {.version = TargetVersion::v1_1_draft, .extensions = Extension::int64};
  using Wide = Tensor<std::int64_t, 1>;
  using Narrow = Tensor<std::int32_t, 1>;
  static_assert(may_conform_v<decltype(maximum(Wide(), Wide())), floating, strictly>);
  static_assert(!may_conform_v<decltype(maximum(Wide(), Wide())), Target{}, strictly>);
  static_assert(may_conform_v<decltype(argmax(Narrow(), 0)), floating, strictly>);
  static_assert(may_conform_v<decltype(argmax(Tensor<std::int16_t, 1>(), 0)), both, strictly>);
  static_assert(may_conform_v<decltype(cast<std::int32_t>(Wide())), floating, strictly>);
  static_assert(!may_conform_v<decltype(cast<bool>(Wide())), both>);
  static_assert(may_conform_v<decltype(take_along_axis(Wide(), Wide(), 0)), both, strictly>);
  static_assert(!may_conform_v<decltype(take_along_axis(Wide(), Wide(), 0)), floating, strictly>);
}

TEST_CASE("shapes and attributes are validated at run time, and every violation is listed") {
  const Tensor<float, 4> image = ones({1, 1, 2, 2});
  CHECK(violations(max_pool(image, {.window = 1, .stride = 8192})).empty());
  CHECK_FAILS("max_pool float32[1, 1, 1, 1]: level 8k allows a stride",
              validate(max_pool(image, {.window = 1, .stride = 8193})));
  const auto spread = conv(image, image, {.padding = 8193, .dilation = 4097});
  CHECK(times_in(violations(spread), "a window times its dilation") == 1);
  CHECK(times_in(violations(spread), "a padding of at most") == 1);
  CHECK(violations(spread, {.level = TargetLevel::none}).empty());
  CHECK(times_in(violations(upsample_bilinear(image, {.size = {514, 2}})), "resize scale") == 1);
  CHECK(times_in(violations(broadcast_to(image, {1 << 27, 1, 2, 2})), "2^31 bytes") == 1);

  const auto cropped = pad(image, {-1, 0});
  CHECK(violations(cropped).empty());
  CHECK(times_in(violations(cropped, {}, strictly), "no padding may be negative") == 1);
  CHECK(times_in(violations(image(range(0, 0)), {}, strictly), "no extent may be 0") == 1);
  CHECK(violations(-cast<bfloat16>(image), {}, strictly) ==
        "cast bfloat16[1, 1, 2, 2]: the target lacks the extension that these types need: bf16\n"
        "negate bfloat16[1, 1, 2, 2]: the target lacks the extension that these types need: bf16\n");
}
