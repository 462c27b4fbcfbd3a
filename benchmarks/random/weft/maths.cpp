#include "random/weft/views.hpp"

namespace bench::random {
namespace {

const Offer maths(offer_formulas<Maths>);

}  // namespace
}  // namespace bench::random
