#include <weft/weft.hpp>
int main() {}
