#include "libraries/weft/models.hpp"

namespace bench {
namespace {

const Registration idioms("weft", {
                                      {"resnet18", "examples/resnet18.hpp", resnet18_expressions},
                                      {"minilm", "examples/minilm.hpp", minilm_expressions},
                                  });

}  // namespace
}  // namespace bench
