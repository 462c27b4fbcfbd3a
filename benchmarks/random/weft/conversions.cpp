#include "random/weft/views.hpp"

namespace bench::random {
namespace {

const Offer conversions(offer_formulas<Casts, Comparisons, Copies>);

}  // namespace
}  // namespace bench::random
