#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "weft/onnx/errors.hpp"

namespace weft::detail::onnx {

/// All that stops a model from loading, for one message.
class Findings {
 public:
  /// Runs `work`, and notes what it throws. `place()` says where in the model that is.
  template <class Place, class Work>
  void attempt(const Place& place, const Work& work) {
    try {
      work();
    } catch (const Unsupported& error) {
      add_unsupported(error.what(), place);
    } catch (const Error& error) {
      if (fault_.empty()) fault_ = place() + ": " + cause_of(error);
    }
  }

  template <class Place>
  void add_unsupported(const std::string& what, const Place& place) {
    Uses& uses = unsupported_[what];
    if (uses.count++ == 0) uses.first = place();
  }

  /// After a fault, the rest of a model is only searched for what is unsupported.
  bool has_fault() const { return !fault_.empty(); }

  std::vector<std::string> unsupported() const {
    std::vector<std::string> lines;
    for (const auto& [what, uses] : unsupported_) {
      lines.push_back(what + ", in " + uses.first);
      if (uses.count > 1) lines.back().append(" and ").append(std::to_string(uses.count - 1)).append(" more");
    }
    return lines;
  }

  void throw_if_any() const {
    if (unsupported_.empty() && !has_fault()) return;
    if (unsupported_.empty()) refuse(fault_);
    std::string text = "the model needs what is not supported:";
    for (const std::string& line : unsupported()) text.append("\n  ").append(line);
    refuse(text, has_fault() ? "\nIt also has a fault in " : "", fault_);
  }

 private:
  struct Uses {
    std::size_t count = 0;
    std::string first;
  };

  std::map<std::string, Uses> unsupported_;
  std::string fault_;
};

}  // namespace weft::detail::onnx
