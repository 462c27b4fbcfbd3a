#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "weft/graph/graph.hpp"

namespace weft::detail {

/// Planning makes some weights anew, such as a cast or a reshaped transpose. This gives a plan those of an earlier plan
/// where they are equal, so that each is kept and packed once.
class MadeConstants {
 public:
  MadeConstants(const Graph& prepared, std::span<const AnyConstant> of_earlier_plan) {
    for (const GraphNode& node : prepared.nodes()) {
      if (node.op == "const" && is_large(node.value)) models_own_.insert(node.value.bytes().data());
    }
    for (const AnyConstant& constant : of_earlier_plan) {
      if (is_made(constant)) earlier_.emplace(content_of(constant), constant.elements());
    }
  }

  AnyConstant shared(const AnyConstant& constant) const {
    const auto found = is_made(constant) ? earlier_.find(content_of(constant)) : earlier_.end();
    if (found == earlier_.end()) return constant;
    return AnyConstant(AnyElements(found->second.buffer, found->second.data, constant.dtype(), constant.shape()));
  }

 private:
  static bool is_large(const AnyConstant& constant) { return constant.bytes().size() >= 1024; }
  bool is_made(const AnyConstant& constant) const {
    return is_large(constant) && !models_own_.contains(constant.bytes().data());
  }

  struct Content {
    DType type;
    std::string_view bytes;
    bool operator==(const Content&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Content& content) const { return std::hash<std::string_view>()(content.bytes); }
  };
  static Content content_of(const AnyConstant& constant) {
    return {constant.dtype(), {reinterpret_cast<const char*>(constant.bytes().data()), constant.bytes().size()}};
  }

  std::unordered_set<const std::byte*> models_own_;
  std::unordered_map<Content, AnyElements, Hash> earlier_;
};

}  // namespace weft::detail
