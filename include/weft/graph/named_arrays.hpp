#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/array.hpp"
#include "weft/tensor/any_tensor.hpp"

// The arguments of a run. Like an expression, each shares ownership of a heap tensor's elements and borrows a View's.

namespace weft {
namespace detail {

/// Whether the elements of an argument of this type can be used after the call.
template <class X>
concept OutlivesArgument = std::is_lvalue_reference_v<X> || Derivable<X>;

template <class X>
concept InputArgument = HasElements<std::remove_cvref_t<X>>;

template <class X>
concept DestinationArgument = Writable<X&> && OutlivesArgument<X>;

}  // namespace detail

/// The name of an input or output. It takes over a temporary string, and borrows any other text.
class PortName {
 public:
  PortName(const char* text) : text_(text) {}
  PortName(std::string_view text) : text_(text) {}
  PortName(const std::string& text) : text_(text) {}
  PortName(std::string&& text) : owned_(std::make_shared<std::string>(std::move(text))), text_(*owned_) {}

  operator std::string_view() const { return text_; }

 private:
  std::shared_ptr<const std::string> owned_;
  std::string_view text_;
};

/// One input of a run. It borrows a small static tensor, unless that is a temporary.
struct NamedInput {
  PortName name;
  detail::Buffer owner;
  detail::Array array;

  template <detail::InputArgument X>
  WEFT_TAGGED NamedInput(PortName input_name, X&& x) : name(std::move(input_name)) {
    if constexpr (detail::InMemory<X> && detail::OutlivesArgument<X>) {
      if constexpr (requires { x.buffer(); }) owner = x.buffer();
      array = detail::array_of(x.data(), x.shape(), x.strides());
    } else {
      detail::AnyElements elements = detail::elements_of(std::as_const(x));
      owner = std::move(elements.buffer);
      array = {elements.data, elements.type, Layout(elements.shape)};
    }
  }
};

/// The caller's own memory for one output: a tensor, slice, view or AnyTensor of its type and shape.
struct NamedDestination {
  PortName name;
  detail::Buffer owner;
  detail::Array array;

  template <detail::DestinationArgument X>
  WEFT_TAGGED NamedDestination(PortName output_name, X&& x)
      : name(std::move(output_name)), array(detail::array_of(x.data(), x.shape(), x.strides())) {
    if constexpr (requires { x.buffer(); }) owner = x.buffer();
  }
  WEFT_TAGGED NamedDestination(PortName output_name, AnyTensor& x)
      : name(std::move(output_name)),
        owner(x.elements().buffer),
        array{x.elements().data, x.dtype(), Layout(x.shape())} {}
};

}  // namespace weft
