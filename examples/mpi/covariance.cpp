// Shards a batch over MPI ranks, and reduces their parts to the covariance of its columns.
//
//   mpiexec -n 2 covariance batch.npy covariance.npy
//
// The batch is float32, with one sample a row. A Tensor is contiguous, so MPI reads and writes its own memory.

#include <mpi.h>

#include <exception>
#include <iostream>
#include <stdexcept>
#include <utility>
#include <vector>
#include <weft/io/npy.hpp>
#include <weft/weft.hpp>

namespace {

using Matrix = weft::Tensor<float, 2>;
constexpr int root = 0;

int as_count(weft::Index count) {
  if (!std::in_range<int>(count)) throw std::length_error("the batch is too large for MPI's 32-bit counts");
  return static_cast<int>(count);
}

/// This rank's rows of the root's batch. The shards differ by at most one row, and may be empty.
Matrix scatter_rows(const Matrix& batch, const weft::Shape<2>& shape, int rank, int ranks) {
  const auto [rows, cols] = shape;
  std::vector<int> firsts;
  std::vector<int> counts;
  for (int other = 0; other < ranks; ++other) {
    firsts.push_back(as_count(rows * other / ranks));
    counts.push_back(as_count(rows * (other + 1) / ranks) - firsts.back());
  }
  const int own_rows = counts[static_cast<std::size_t>(rank)];
  Matrix shard = weft::empty({own_rows, cols});

  // Counting rows, not floats, lets a batch have more than 2^31 elements.
  MPI_Datatype row = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(as_count(cols), MPI_FLOAT, &row);
  MPI_Type_commit(&row);
  MPI_Scatterv(batch.data(), counts.data(), firsts.data(), row, shard.data(), own_rows, row, root, MPI_COMM_WORLD);
  MPI_Type_free(&row);
  return shard;
}

template <std::size_t Rank>
void sum_over_ranks(weft::Tensor<float, Rank>& part) {
  MPI_Allreduce(MPI_IN_PLACE, part.data(), as_count(part.size()), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

void run(const char* input, const char* output) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  Matrix batch;
  if (rank == root) batch = weft::load_npy(input).as<float, 2>();
  if (rank == root && batch.size() == 0) throw std::invalid_argument("the batch is empty");
  weft::Shape<2> shape = batch.shape();
  MPI_Bcast(shape.data(), 2, MPI_INT64_T, root, MPI_COMM_WORLD);
  Matrix shard = scatter_rows(batch, shape, rank, ranks);

  // Sums are reduced, not means, so that each shard counts by its size.
  weft::Tensor<float, 1> totals = weft::sum(shard, 0);
  sum_over_ranks(totals);
  shard -= totals / shape[0];
  Matrix products = weft::matmul(weft::transpose(shard), shard);
  sum_over_ranks(products);

  if (rank == root) weft::save_npy(output, products / shape[0]);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    if (argc != 3) throw std::invalid_argument("usage: covariance BATCH.npy RESULT.npy");
    run(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 2);  // the other ranks would wait for this one for ever
  }
  MPI_Finalize();
}
