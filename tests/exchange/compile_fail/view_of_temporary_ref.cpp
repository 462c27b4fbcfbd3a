// error: would dangle
#include <weft/io/eigen.hpp>

auto mistake(const Eigen::MatrixXf& m) { return weft::from_eigen(Eigen::Ref<const Eigen::MatrixXf>(m.transpose())); }
