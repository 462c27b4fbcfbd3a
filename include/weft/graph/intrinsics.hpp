#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"

// The users' functions that graphs call by name. `weft::register_intrinsic` is in graph/register_intrinsic.hpp.

namespace weft::detail {

struct Stream;

struct RegisteredIntrinsic {
  std::string name;
  DType result;
  std::vector<DType> arguments;
  /// A `Formula::Run` that calls the function once for each element, and one that may call it on padded batches.
  void (*run_each)(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                   Index cols);
  decltype(run_each) run_pure;
  std::shared_ptr<const void> each_state, pure_state;
  /// Whether the object at `function`, whose type has the tag `type`, is the one that was registered.
  std::function<bool(const void* type, const void* function)> is;
};

/// Its address tells types apart, without RTTI.
template <class T>
inline char type_tag = 0;

/// Replaces any with the same name and types. Executors that are bound to that one keep it.
void add_intrinsic(RegisteredIntrinsic intrinsic);
bool has_intrinsic(std::string_view name, DType result, std::span<const DType> arguments);
/// Throws if there is none.
RegisteredIntrinsic intrinsic_named(std::string_view name, DType result, std::span<const DType> arguments);
/// Throws if the function is not registered for these types.
std::string name_of_intrinsic(const void* type, const void* function, DType result, std::span<const DType> arguments);

}  // namespace weft::detail
