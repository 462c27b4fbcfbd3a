// error: weft::randn
#include <weft/weft.hpp>

void mistake() { weft::randn<int>({2, 2}); }
