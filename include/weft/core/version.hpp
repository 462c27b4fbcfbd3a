#pragma once

#include "weft/core/config.hpp"

// CMakeLists.txt reads these three lines.
#define WEFT_VERSION_MAJOR 0
#define WEFT_VERSION_MINOR 1
#define WEFT_VERSION_PATCH 0

/// For `#if`: version 1.2.3 is 10203.
#define WEFT_VERSION_NUMBER (WEFT_VERSION_MAJOR * 10000 + WEFT_VERSION_MINOR * 100 + WEFT_VERSION_PATCH)

/// Such as "1.2.3".
#define WEFT_VERSION \
  WEFT_STRING(WEFT_VERSION_MAJOR) "." WEFT_STRING(WEFT_VERSION_MINOR) "." WEFT_STRING(WEFT_VERSION_PATCH)
