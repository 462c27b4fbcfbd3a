#include "random/weft/views.hpp"

namespace bench::random {
namespace {

const Offer arithmetic(offer_formulas<Arithmetic>);

}  // namespace
}  // namespace bench::random
