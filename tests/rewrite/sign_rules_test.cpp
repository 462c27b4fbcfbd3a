// Runs every simplification against the operators' own results: over all pairs of 8-bit integers, and over the edges of
// the floating types. Whenever one fires on facts that are true of the operands, it must give the same bits.

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>
#include <weft/weft.hpp>

namespace {

using namespace weft;
using detail::Becomes;
using detail::OperandFacts;
using detail::Simplification;

/// Each operator's results over all pairs of some values. The first operand picks the row.
struct ResultTables {
  DType type;
  std::vector<double> values;
  std::map<std::string_view, std::vector<double>> results;
};

template <class T>
ResultTables tables_for(const std::vector<double>& values) {
  ResultTables tables{dtype_v<T>, {}, {}};
  const auto count = static_cast<Index>(values.size());
  Tensor<T, 1> a = empty<T>({count * count});
  Tensor<T, 1> b = a;
  for (Index at = 0; at < count * count; ++at) {
    a(at) = static_cast<T>(values[at / count]);
    b(at) = static_cast<T>(values[at % count]);
  }
  for (Index at = 0; at < count; ++at) tables.values.push_back(static_cast<double>(b(at)));
  // The fused loop by itself, since an assignment would apply the very rules to unsigned operands.
  const auto add = [&]<class E>(const E& e) {
    auto result = empty<value_t<E>>({count * count});
    REQUIRE(detail::assign_flat<true>(result, e));
    for (const auto value : result) tables.results[E::Operation::name].push_back(static_cast<double>(value));
  };
  const detail::SingleThreaded alone;
  add(a + b), add(a * b), add(abs(a)), add(relu(a)), add(-a), add(maximum(a, b)), add(minimum(a, b));
  add(a < b), add(a <= b), add(a > b), add(a >= b);
  if constexpr (std::is_integral_v<T>) {
    add(floor_div(a, b)), add(trunc_div(a, b)), add(mod(a, b)), add(rem(a, b)), add(a >> b), add(a & b);
  }
  return tables;
}

bool is_true_of(const OperandFacts& facts, double value) {
  if (std::isnan(value)) return !facts.constant;
  const Sign own = value == 0 ? Sign::zero : (value > 0 ? Sign::positive : Sign::negative);
  return detail::may_be(facts.signs.sign, own) && !(facts.signs.sign_bit_clear && std::signbit(value));
}

std::vector<OperandFacts> all_facts(DType type) {
  std::vector<OperandFacts> facts;
  for (unsigned bits = 0; bits < 32; ++bits) {
    const detail::Signs signs = {static_cast<Sign>(bits & 7U), (bits & 8U) != 0};
    if (signs.sign_bit_clear && detail::may_be(signs.sign, Sign::negative)) continue;
    const detail::Signs implied = detail::within(type, signs);
    if (implied.sign == signs.sign && implied.sign_bit_clear == signs.sign_bit_clear)
      facts.push_back({signs, bits >= 16});
  }
  return facts;
}

/// For the pair in that row and column. Small integers lie at their own index.
double simplified_result(const ResultTables& tables, const Simplification& rule, std::size_t row, std::size_t col) {
  if (rule.becomes == Becomes::operand) return tables.values[rule.operand == 0 ? row : col];
  if (rule.becomes == Becomes::constant) return static_cast<double>(rule.number);
  const std::size_t second = rule.becomes == Becomes::with_constant ? static_cast<std::size_t>(rule.number) : col;
  return tables.results.at(rule.name)[row * tables.values.size() + second];
}

/// The rules that fired.
std::set<std::string_view> check_soundness(const ResultTables& tables) {
  std::set<std::string_view> fired;
  const std::vector<OperandFacts> facts = all_facts(tables.type);
  const std::size_t count = tables.values.size();
  int unsound = 0;
  const auto check_column = [&](std::string_view name, const OperandFacts& a, const OperandFacts& b, std::size_t col) {
    const Simplification rule = detail::simplification_of(name, tables.type, a, b);
    if (rule.becomes == Becomes::itself) return;
    fired.insert(rule.text);
    const std::vector<double>& results = tables.results.at(name);
    for (std::size_t row = 0; row < count; ++row) {
      if (!is_true_of(a, tables.values[row])) continue;
      const double wanted = results[row * count + col];
      const double got = simplified_result(tables, rule, row, col);
      if (std::isnan(wanted) ? std::isnan(got) : got == wanted && std::signbit(got) == std::signbit(wanted)) continue;
      if (unsound++ == 0) FAIL_CHECK(rule.text, " on ", tables.values[row], ", ", tables.values[col], " gives ", got);
    }
  };
  for (const auto& table : tables.results) {
    for (std::size_t col = 0; col < count; ++col) {
      for (OperandFacts b : facts) {
        if (!is_true_of(b, tables.values[col])) continue;
        if (b.constant && is_integer(tables.type)) b.integer = static_cast<std::int64_t>(tables.values[col]);
        for (const OperandFacts& a : facts) check_column(table.first, a, b, col);
      }
    }
  }
  CHECK(unsound == 0);
  return fired;
}

}  // namespace

TEST_CASE("every simplification is exact over all pairs of 8-bit integers") {
  std::vector<double> signed_bytes;
  std::vector<double> unsigned_bytes;
  for (int bits = 0; bits < 256; ++bits) {
    signed_bytes.push_back(bits < 128 ? bits : bits - 256);
    unsigned_bytes.push_back(bits);
  }
  const std::set<std::string_view> all = {"a division is a shift",
                                          "a remainder is a mask",
                                          "abs(x) is -x",
                                          "abs(x) is x",
                                          "floor_div is trunc_div",
                                          "maximum is one operand",
                                          "minimum is one operand",
                                          "mod is rem",
                                          "relu(x) is 0",
                                          "relu(x) is x",
                                          "x * 0 is 0",
                                          "x + 0 is x",
                                          "x < 0 is false",
                                          "x >= 0 is true"};
  CHECK(check_soundness(tables_for<std::int8_t>(signed_bytes)) == all);
  CHECK(check_soundness(tables_for<std::uint8_t>(unsigned_bytes)).contains("a division is a shift"));
}

TEST_CASE("every simplification is exact over the edges of the floating types") {
  using Limits = std::numeric_limits<float>;
  std::vector<double> edges;
  for (const float size : {0.0F, Limits::denorm_min(), Limits::min(), 6e-8F, 0.5F, 1.0F, 2.0F, 65504.0F, Limits::max(),
                           Limits::infinity(), Limits::quiet_NaN()}) {
    edges.insert(edges.end(), {size, -size});
  }
  const std::set<std::string_view> all = {"abs(x) is -x",           "abs(x) is x",  "maximum is one operand",
                                          "minimum is one operand", "relu(x) is x", "x + 0 is x",
                                          "x < 0 is false"};
  CHECK(check_soundness(tables_for<float>(edges)) == all);
  CHECK(check_soundness(tables_for<float16>(edges)) == all);
}
