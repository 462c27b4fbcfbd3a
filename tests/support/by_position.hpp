#pragma once

#include <cstddef>

#include "support/expect.hpp"

namespace expect {

/// The values of a shape, with `element(position)` at each position.
template <class Element>
Values by_position(const weft::Dims& shape, const Element& element) {
  Values values{{shape.begin(), shape.end()}, {}};
  for (Index number = 0; number < shape.product(); ++number) {
    weft::Dims position = shape;
    Index rest = number;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) position[axis] = rest % shape[axis];
    values.elements.push_back(element(position));
  }
  return values;
}

inline std::size_t number_of(const Values& values, const weft::Dims& position) {
  Index number = 0;
  for (std::size_t axis = 0; axis < position.size(); ++axis) number = number * values.shape[axis] + position[axis];
  return static_cast<std::size_t>(number);
}

inline long double value_at(const Values& values, const weft::Dims& position) {
  return values.elements.at(number_of(values, position));
}

}  // namespace expect
