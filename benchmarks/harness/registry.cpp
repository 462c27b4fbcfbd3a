#include "harness/registry.hpp"

namespace bench {

std::vector<RegisteredIdiom>& registry() {
  static std::vector<RegisteredIdiom> idioms;
  return idioms;
}

Registration::Registration(const char* library, std::initializer_list<Idiom> idioms) {
  for (const Idiom& idiom : idioms) registry().push_back({library, idiom});
}

}  // namespace bench
