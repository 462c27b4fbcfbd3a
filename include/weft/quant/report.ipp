#pragma once

#include <cstdio>
#include <map>
#include <string>
#include <utility>

#include "weft/io/text.hpp"
#include "weft/quant/report.hpp"

namespace weft::quant {
namespace reporting {

inline std::string formatted(const char* format, double number) {
  char text[400];
  std::snprintf(text, sizeof(text), format, number);
  return text;
}

}  // namespace reporting

std::string to_string(const Report& report) {
  using reporting::formatted;
  std::string quantized;
  std::map<std::pair<std::string, std::string>, int> floats;
  for (const Report::Layer& layer : report.layers) {
    if (!layer.is_quantized) {
      ++floats[{layer.op, layer.remark}];
      continue;
    }
    quantized += (layer.error ? formatted("%8.2f%%  ", 100 * *layer.error) : "  ") + layer.op + " " +
                 (layer.name.empty() ? "%" + std::to_string(layer.node) : detail::in_quotes(layer.name)) + ": " +
                 layer.remark + "\n";
  }
  std::string text = quantized.empty()
                         ? "Nothing was quantized.\n"
                         : (report.outputs.empty() ? "Quantized:\n" : "Quantized, with the error so far:\n");
  text += quantized + (floats.empty() ? "" : "Still float:\n");
  for (const auto& [kind, count] : floats) {
    text += formatted("%9.0f  ", count) + kind.first + ": " + kind.second + "\n";
  }
  for (const Report::Output& output : report.outputs) {
    text +=
        "Output " + detail::in_quotes(output.name) + formatted(": %.2f%% error against float\n", 100 * output.error);
  }
  return text + formatted("Constants: %.3g MB", static_cast<double>(report.bytes_before) / 1e6) +
         formatted(" before, %.3g MB after\n", static_cast<double>(report.bytes_after) / 1e6);
}

}  // namespace weft::quant
