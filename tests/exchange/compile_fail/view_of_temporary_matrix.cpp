// error: would dangle
#include <weft/io/eigen.hpp>

auto mistake() { return weft::from_eigen(Eigen::MatrixXf(2, 2)); }
