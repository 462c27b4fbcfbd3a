// One expression of NODES operators, 50 or 100, over operands named a, b and c.
#pragma once

#define TEN_NODES(e) (maximum(tanh((e)*a + b) * 0.5F - c, a) / (abs(c) + 1.0F) + b)
#define FIFTY_NODES(e) TEN_NODES(TEN_NODES(TEN_NODES(TEN_NODES(TEN_NODES(e)))))

#if NODES == 50
#define CHAIN FIFTY_NODES(c)
#elif NODES == 100
#define CHAIN FIFTY_NODES(FIFTY_NODES(c))
#endif
