// Settings that reach the libraries' files through the environment.
#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace bench {

inline std::string required_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error(std::string(name) + " is not set");
  return value;
}

}  // namespace bench
