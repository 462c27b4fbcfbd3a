#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "io/files.hpp"
#include "weft/onnx/call.hpp"

namespace {

using weft::detail::onnx::Lowering;

/// "a b=x|y" becomes "`a`, `b` (x, y)".
std::string listed_attributes(const Lowering& lowering) {
  std::istringstream words{std::string(lowering.attributes)};
  std::string text;
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    text.append(text.empty() ? "`" : ", `").append(word.substr(0, equals)).append("`");
    if (equals == std::string::npos || word.ends_with("=type")) continue;
    text += " (";
    for (const char letter : word.substr(equals + 1)) text += letter == '|' ? ", " : std::string(1, letter);
    text += ")";
  }
  return text;
}

std::string operator_table() {
  std::string plain, rows;
  for (const Lowering* lowering : weft::detail::onnx::all_lowerings()) {
    std::string limits = lowering->since > 1 ? "from opset " + std::to_string(lowering->since) : "";
    limits.append(limits.empty() || lowering->limits.empty() ? "" : "; ").append(lowering->limits);
    if (lowering->attributes.empty() && limits.empty()) {
      plain.append(plain.empty() ? "" : ", ").append(lowering->name);
    } else {
      rows.append("| ").append(lowering->name).append(" | ").append(listed_attributes(*lowering));
      rows.append(" | ").append(limits).append(" |\n");
    }
  }
  return std::to_string(weft::detail::onnx::all_lowerings().size()) + " operators of the default domain, up to opset " +
         std::to_string(weft::detail::onnx::newest_opset) +
         ":\n\n| Operator | Attributes | Limits |\n| --- | --- | --- |\n| " + plain + " | | |\n" + rows;
}

}  // namespace

TEST_CASE("the manual ends with the table of supported operators") {
  const std::string manual =
      weft::test::contents_of(std::filesystem::path(__FILE__).parent_path() / "../../docs/onnx.md");
  const std::string table = operator_table();
  if (!manual.ends_with(table)) {
    std::ofstream("operators.md") << table;
    FAIL("replace the end of docs/onnx.md with ", std::filesystem::absolute("operators.md").string());
  }
}
