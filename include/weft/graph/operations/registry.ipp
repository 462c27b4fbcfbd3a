#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "weft/graph/operation.hpp"

namespace weft::detail {

inline std::vector<Operation> list_operations() {
  std::vector<Operation> list;
  // Each group is one function, defined in a file of this folder.
#define WEFT_OPERATION_GROUP(function)    \
  void function(std::vector<Operation>&); \
  function(list)
  WEFT_OPERATION_GROUP(add_elementwise_operations);
  WEFT_OPERATION_GROUP(add_view_operations);
  WEFT_OPERATION_GROUP(add_source_operations);
  WEFT_OPERATION_GROUP(add_movement_operations);
  WEFT_OPERATION_GROUP(add_reduction_operations);
  WEFT_OPERATION_GROUP(add_norm_operations);
  WEFT_OPERATION_GROUP(add_product_operations);
  WEFT_OPERATION_GROUP(add_spatial_operations);
  WEFT_OPERATION_GROUP(add_quantized_operations);
  WEFT_OPERATION_GROUP(add_integer_product_operations);
  WEFT_OPERATION_GROUP(add_scatter_operation);
  WEFT_OPERATION_GROUP(add_einsum_operation);
  WEFT_OPERATION_GROUP(add_recurrence_operation);
  WEFT_OPERATION_GROUP(add_require_operation);
  WEFT_OPERATION_GROUP(add_resize_operation);
  WEFT_OPERATION_GROUP(add_sweep_operations);
#undef WEFT_OPERATION_GROUP
  return list;
}

struct OperationRegistry {
  std::vector<Operation> operations = list_operations();
  std::vector<const Operation*> sorted;
  std::unordered_map<std::string_view, const Operation*> by_name;

  OperationRegistry() {
    for (const Operation& operation : operations) {
      if (!by_name.emplace(operation.name, &operation).second)
        fail("Graph", "two operators are named ", operation.name);
      sorted.push_back(&operation);
    }
    std::sort(sorted.begin(), sorted.end(), [](const Operation* a, const Operation* b) { return a->name < b->name; });
  }

  static const OperationRegistry& get() {
    static const OperationRegistry registry;
    return registry;
  }
};

const Operation* find_operation(std::string_view name) {
  const auto& by_name = OperationRegistry::get().by_name;
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

const Operation& operation_named(std::string_view name) {
  const Operation* operation = find_operation(name);
  if (operation == nullptr) fail("Graph", "there is no operator '", name, "'");
  return *operation;
}

std::span<const Operation* const> all_operations() { return OperationRegistry::get().sorted; }

}  // namespace weft::detail
